"""Readers of ballot files."""

from zoo.elections.formats.read import BallotFile, read_ballots

__all__ = ["BallotFile", "read_ballots"]
