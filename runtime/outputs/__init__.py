"""Where events go: JSON lines, a video and the live page, each behind its own queue."""
