"""Training the network that tells zones and plates. Start at train.py."""
