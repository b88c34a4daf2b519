"""One module for each published table."""
