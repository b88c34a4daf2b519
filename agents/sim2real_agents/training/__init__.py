"""Training, which needs the `train` extra. Start reading at `train.py`."""
