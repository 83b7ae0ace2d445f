"""Boxes that are given in place of our detector's: fixed regions, and an upstream detector's."""
