"""Pictures, videos and bags."""
