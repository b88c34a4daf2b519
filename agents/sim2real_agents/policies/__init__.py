"""Policies, and the bundles that store them."""
