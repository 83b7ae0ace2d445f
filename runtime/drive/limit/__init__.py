"""The speed limit in force: passing signs, the rules of a country, and the state machine."""
