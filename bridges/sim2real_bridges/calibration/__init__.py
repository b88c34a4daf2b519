"""From a recorded drive to a profile."""
