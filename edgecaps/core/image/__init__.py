"""Pictures: reading them, their formats, and the boxes and crops in them."""
