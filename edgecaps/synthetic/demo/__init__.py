"""The drawn drive of --demo."""
