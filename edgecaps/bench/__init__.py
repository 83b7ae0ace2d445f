"""Latency measurements and reports on the machine."""
