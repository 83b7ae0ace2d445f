"""Signs, other objects and a drive, drawn from code."""
