"""The steps between an env and a policy, each on arrays of N worlds."""
