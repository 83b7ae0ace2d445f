"""What is drawn: signs as many countries make them, their look-alikes, and things that are no signs."""
