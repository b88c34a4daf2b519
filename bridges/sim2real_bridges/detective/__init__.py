"""The detective course's timer and score tracker, from both sides."""
