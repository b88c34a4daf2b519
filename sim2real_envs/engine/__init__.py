"""What all tasks share: scenes, cameras, the renderer, vehicles and the batched core."""
