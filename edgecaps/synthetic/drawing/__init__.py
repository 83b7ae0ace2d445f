"""The tools to draw with: a canvas, lettering, pictograms and official artwork."""
