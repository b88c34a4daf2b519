"""The page on which a deployment is watched."""
