"""A synthetic platform with known truth, for the demo, the tests and the benchmarks."""

from zoo.simulation.platform import Platform
from zoo.simulation.ratings import simulate_ratings

__all__ = ["Platform", "simulate_ratings"]
