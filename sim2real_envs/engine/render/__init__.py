"""Cameras, and the software renderer that draws their pictures."""
