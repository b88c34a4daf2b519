"""What a task shows, and the tools that build it."""
