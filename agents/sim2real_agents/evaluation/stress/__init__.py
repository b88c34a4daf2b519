"""The transfer report: how far a robot and its world may differ before a policy fails."""
