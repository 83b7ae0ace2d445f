"""Accuracy of classifiers on crops and of the whole pipeline on road scenes."""
