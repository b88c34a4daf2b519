"""The default training of each task, which its `Task.training` names."""
