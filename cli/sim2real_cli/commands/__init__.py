"""One module for each command. A class's docstring and fields are its help."""
