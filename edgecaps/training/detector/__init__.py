"""Training the network that finds signs. Start at train.py."""
