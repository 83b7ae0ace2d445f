"""Writes a user's graph again: for any batch, and with its sums of products as matrix products."""
