"""The outputs that write files: the log, the table of signs, the video and the state."""
