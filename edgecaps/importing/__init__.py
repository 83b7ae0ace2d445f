"""From a user's own network to a model folder. PyTorch is needed only for a module."""
