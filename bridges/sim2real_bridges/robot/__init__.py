"""Any robot as an env: a driver beneath, and one supervisor above it."""
