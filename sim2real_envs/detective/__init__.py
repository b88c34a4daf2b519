"""The ENPH353 detective course: drive it, and read its eight clue boards."""
