"""The few kinds of plot that reports use. No meaning rests on colour alone."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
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
    "figure.constrained_layout.use": False,
    "svg.fonttype": "none",  # text stays text, so that a browser can show any script
    "svg.hashsalt": "zoo",
    "pdf.fonttype": 42,  # TrueType, which publishers ask for
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}  # so that a run repeats exactly
Series = Mapping[str, Any]  # the values of each line or kind of dot, by its name


def render(plot: Plot, *formats: str) -> dict[str, bytes]:
    """By format: png, svg or pdf."""
    from matplotlib import rc_context  # slow to import
    from matplotlib.figure import Figure

    images = {}
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        figure = Figure((5.5, 3.4), layout="constrained")
        plot(figure.add_subplot())
        for kind in formats:
            figure.savefig(image := io.BytesIO(), format=kind, dpi=160, metadata=_UNDATED.get(kind))
            figure.set_layout_engine(None)  # laying it out once is enough
            images[kind] = image.getvalue()
    return images


def label(text: str) -> str:
    return printable(text if len(text) <= 32 else f"{text[:31]}\u2026")


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder="\u2026")


def _rows(axes: Any, names: Sequence[str]) -> np.ndarray:
    labels = [_wrapped(name, 28) for name in names]
    tallest = max((text.count("\n") + 1 for text in labels), default=1)
    axes.figure.set_figheight(1.2 + (0.1 + 0.2 * tallest) * len(names))
    axes.set_yticks(places := np.arange(len(names)), labels)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(color="#e4e4e4")
    return places


def _legend(axes: Any) -> None:
    longest = max(map(len, axes.get_legend_handles_labels()[1]), default=1)
    axes.figure.legend(loc="outside upper center", ncols=max(1, min(4, 56 // (longest + 7))))


def intervals(names: Sequence[str], bounds: Sequence[tuple[float, float]], scale: str) -> Plot:
    def draw(axes: Any) -> None:
        low, high = np.array(bounds).T
        axes.errorbar(
            (low + high) / 2, _rows(axes, names), xerr=(high - low) / 2, fmt="o", color=COLOURS[0]
        )
        axes.axvline(0, color="black", linewidth=1)
        axes.set_xlabel(printable(scale))

    return draw


def dots(names: Sequence[str], series: Series, scale: str, errors: Series | None = None) -> Plot:
    def draw(axes: Any) -> None:
        places, nudges = _rows(axes, names), np.linspace(-0.4, 0.4, len(series) + 2)[1:-1]
        axes.figure.set_figheight(
            max(axes.figure.get_figheight(), 1.5 + 0.1 * len(series) * len(names))
        )
        for (name, values), nudge, style in zip(series.items(), nudges, _styles()):
            bars = _floats(errors[name]) if errors else None
            axes.errorbar(
                _floats(values),
                places + nudge,
                xerr=bars,
                linestyle="",
                label=label(name),
                clip_on=False,
                **style,
            )
        is_positive = not any((_floats(values) < 0).any() for values in series.values())
        axes.set(xlabel=printable(scale), xlim=(0 if is_positive else None, None))
        if len(series) > 1:
            _legend(axes)

    return draw


def lines(
    steps: Sequence[Any],
    series: Series,
    across: str,
    up: str,
    level: float | None = None,
    errors: Series | None = None,
) -> Plot:
    def draw(axes: Any) -> None:
        every = max(1, len(steps) // 12)
        for (name, values), style in zip(series.items(), _styles()):
            axes.plot(steps, _floats(values), markevery=every, label=label(name), **style)
            if errors:
                spread = _floats(errors[name])
                low, high = _floats(values) - spread, _floats(values) + spread
                axes.vlines(steps, low, high, color=style["color"], linewidth=1)
        if level is not None:
            axes.axhline(level, color="grey", linestyle="--", label="quota")
        axes.set(xlabel=across, ylabel=up, ylim=(0, None))
        if len(steps) and isinstance(steps[0], datetime):
            from matplotlib.dates import ConciseDateFormatter

            axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
        else:
            axes.locator_params("x", integer=True)
        _legend(axes)

    return draw


def _styles() -> Iterator[dict[str, str]]:
    return (
        {"color": colour, "marker": marker}
        for colour, marker in zip(cycle(COLOURS), cycle(_MARKERS))
    )


def _floats(values: Any) -> np.ndarray:
    """None becomes NaN, which is left undrawn."""
    return np.array(values, float)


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
    names: Sequence[str],
    points: np.ndarray,
    errors: np.ndarray,
    front: np.ndarray,
    across: str,
    up: str,
) -> Plot:
    def draw(axes: Any) -> None:
        axes.errorbar(
            *points.T, xerr=errors[:, 0], yerr=errors[:, 1], fmt="none", ecolor="grey", linewidth=1
        )
        axes.plot(*points[~front].T, "o", color="grey", fillstyle="none", label="beaten on both")
        best = points[front][points[front, 0].argsort()]
        axes.plot(*best.T, "s-", color=COLOURS[0], label="Pareto front")
        for name, point in zip(names, points):
            text = _wrapped(name, 24)
            axes.annotate(text, point, xytext=(5, 4), textcoords="offset points", fontsize=8)
        axes.set(xlabel=across, ylabel=up)
        axes.margins(0.1)
        axes.set_xlim(left=max(axes.get_xlim()[0], -0.02 * axes.get_xlim()[1]))  # it is a size
        _legend(axes)

    return draw
