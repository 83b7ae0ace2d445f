"""From signs and motion to the limit in force. Start at drive.py."""
