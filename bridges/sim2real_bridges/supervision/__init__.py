"""All that decides whether a robot may move. It works from plain values and a clock."""
