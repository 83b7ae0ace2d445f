"""What this machine is, and what it can measure about itself."""
