"""What a model is: its architecture, its card, its folder, and what its outputs mean."""
