"""Unity ML-Agents, from both ends. The protocol itself needs the `unity` extra."""
