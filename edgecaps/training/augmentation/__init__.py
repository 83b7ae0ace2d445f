"""What other boxes, lenses, light and weather do to pictures, applied to whole batches as tensors."""
