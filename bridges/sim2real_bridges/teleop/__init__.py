"""Drive a simulator or a robot by hand, and record it."""
