"""One file for each thing that a user does: the Python API."""
