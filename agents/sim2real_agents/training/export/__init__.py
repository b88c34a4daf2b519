"""From PyTorch to a bundle, with proof that the two act alike."""
