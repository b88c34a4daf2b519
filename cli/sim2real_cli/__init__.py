"""The `sim2real` command: it parses, calls and prints."""
