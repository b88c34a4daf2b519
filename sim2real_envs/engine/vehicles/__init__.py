"""How robots are described, controlled and moved."""
