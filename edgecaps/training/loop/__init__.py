"""What all training shares: the settings, the loop, its checkpoints and the optimisers."""
