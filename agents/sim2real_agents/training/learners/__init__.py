"""The learners, each of which turns a checked recipe into a bundle. `table.py` lists them."""
