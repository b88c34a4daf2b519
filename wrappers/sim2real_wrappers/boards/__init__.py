"""Finds the detective's clue boards in a picture, and reads them."""
