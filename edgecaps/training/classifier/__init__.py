"""Training the network that reads a crop. Start at train.py."""
