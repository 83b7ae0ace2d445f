"""Activation ranges, and their two INT8 lowerings."""
