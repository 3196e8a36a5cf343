"""A synthetic platform with known truth, for the demo, the tests and the benchmarks."""

from zoo.simulation.platform import Platform
from zoo.simulation.ratings import simulate_ratings
from zoo.simulation.sources import or_simulated, stand_ins

__all__ = ["Platform", "or_simulated", "simulate_ratings", "stand_ins"]
