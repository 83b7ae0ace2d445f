"""One track for each sign: where it is, what it shows, and whether the vehicle goes by it."""
