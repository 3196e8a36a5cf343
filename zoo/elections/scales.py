"""The usual scales of ratings, and the point on each that says neither like nor dislike."""

import math
from typing import NamedTuple


class Scale(NamedTuple):
    low: float
    high: float
    neutral: float


SCALES = (
    Scale(0, 1, 0.5),
    Scale(0, 5, 3),
    Scale(0, 7, 4),
    Scale(0, 10, 5.5),
    Scale(0, 100, 50),
    Scale(-math.inf, math.inf, 0),
)


def scale_of(lowest: float, highest: float) -> Scale:
    """The narrowest that holds these ratings."""
    return next(scale for scale in SCALES if scale.low <= lowest and highest <= scale.high)
