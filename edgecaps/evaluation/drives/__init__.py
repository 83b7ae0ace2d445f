"""A whole drive against a table of its true signs and limits."""
