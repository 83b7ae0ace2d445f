"""Where results go: JSON lines, the terminal, a video and the live page."""
