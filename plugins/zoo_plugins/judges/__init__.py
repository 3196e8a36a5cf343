"""Judges: who answers questions about posts."""
