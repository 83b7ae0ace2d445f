"""All that is drawn or retouched, and the table that mixes it into a classifier's training."""
