"""Teaching a classifier from a few crops, while it keeps all that it knows. Start at train.py."""
