"""The few kinds of plot that reports use. No meaning rests on colour alone."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from zoo.errors import printable

Plot = Callable[[Any], None]

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvPX<>"
_STYLE: Any = {
    "text.parse_math": False,  # a hashtag may hold dollar signs
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "legend.frameon": False,
}


def render(plot: Plot) -> bytes:
    """As a PNG."""
    from matplotlib import rc_context  # slow to import
    from matplotlib.figure import Figure

    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        figure = Figure((7, 3.6), layout="constrained")
        plot(figure.add_subplot())
        figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    return image.getvalue()


def label(text: str) -> str:
    return printable(text if len(text) <= 32 else f"{text[:31]}\u2026")


def _rows(axes: Any, names: Sequence[str]) -> np.ndarray:
    axes.figure.set_figheight(1.5 + 0.3 * len(names))
    axes.set_yticks(places := np.arange(len(names)), [*map(label, names)])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(color="#e4e4e4")
    return places


def _legend(axes: Any) -> None:
    axes.figure.legend(loc="outside upper center", ncols=3)


def intervals(names: Sequence[str], bounds: Sequence[tuple[float, float]], scale: str) -> Plot:
    def draw(axes: Any) -> None:
        low, high = np.array(bounds).T
        axes.errorbar(
            (low + high) / 2, _rows(axes, names), xerr=(high - low) / 2, fmt="o", color=COLOURS[0]
        )
        axes.axvline(0, color="black", linewidth=1)
        axes.set_xlabel(printable(scale))

    return draw


def dots(names: Sequence[str], series: Mapping[str, Sequence[float | None]], scale: str) -> Plot:
    def draw(axes: Any) -> None:
        places, nudges = _rows(axes, names), np.linspace(-0.25, 0.25, len(series) + 2)[1:-1]
        for (name, values), nudge, colour, marker in zip(
            series.items(), nudges, cycle(COLOURS), cycle(_MARKERS)
        ):
            axes.plot(
                np.array(values, float),
                places + nudge,
                marker,
                color=colour,
                label=label(name),
                clip_on=False,
            )
        axes.set(xlabel=scale, xlim=(0, None))
        _legend(axes)

    return draw


def lines(
    steps: Sequence[float],
    series: Mapping[str, Any],
    across: str,
    up: str,
    level: float | None = None,
) -> Plot:
    def draw(axes: Any) -> None:
        for (name, values), colour, marker in zip(series.items(), cycle(COLOURS), cycle(_MARKERS)):
            every = max(1, len(steps) // 12)
            axes.plot(
                steps, values, marker=marker, markevery=every, color=colour, label=label(name)
            )
        if level is not None:
            axes.axhline(level, color="grey", linestyle="--", label="quota")
        axes.set(xlabel=across, ylabel=up, ylim=(0, None))
        axes.locator_params("x", integer=True)
        _legend(axes)

    return draw


def heat_map(names: Sequence[str], shares: np.ndarray) -> Plot:
    def draw(axes: Any) -> None:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_yticks(range(len(names)), [*map(label, names)])
        axes.set_xticks(range(len(names)), [*map(label, names)], rotation=20, ha="right")
        for (row, column), share in np.ndenumerate(shares):
            ink = "white" if share > 0.6 else "black"
            axes.text(column, row, f"{share:.2f}", ha="center", va="center", color=ink)

    return draw


def trade_off(
    names: Sequence[str], points: np.ndarray, front: np.ndarray, across: str, up: str
) -> Plot:
    def draw(axes: Any) -> None:
        axes.plot(*points[~front].T, "o", color="grey", fillstyle="none", label="beaten on both")
        best = points[front][points[front, 0].argsort()]
        axes.plot(*best.T, "s-", color=COLOURS[0], label="Pareto front")
        for name, point in zip(names, points):
            axes.annotate(label(name), point, xytext=(5, 4), textcoords="offset points")
        axes.set(xlabel=across, ylabel=up)
        axes.margins(0.1)
        _legend(axes)

    return draw
