"""Pulls from sources and pushes to drives. Start at pipeline.py."""
