"""What every stage shares: the model folder, images, crops and errors."""
