"""Heads over an encoder's features."""
