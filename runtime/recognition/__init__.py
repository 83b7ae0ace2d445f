"""From a picture to its signs. Start at recogniser.py."""
