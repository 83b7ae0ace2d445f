"""Data set readers and the pictures that the project draws itself."""
