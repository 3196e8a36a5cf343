"""Callbacks: what is measured or kept beside the training itself."""
