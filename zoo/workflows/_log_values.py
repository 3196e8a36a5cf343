"""What a log's value column holds, and the settings that follow from it."""

from dataclasses import replace
from typing import Any, cast

import polars as pl

from zoo import registry
from zoo.elections.scales import SCALES, scale_of
from zoo.errors import ZooError
from zoo.support.progress import note
from zoo.trending.settings import USUAL_MODEL, TrendSettings

_HIGHEST_RATING = 10  # unless the model says that the values are ratings
_AMOUNTS, _GIVEN = "amounts", "given"


def with_values(
    settings: TrendSettings, rows: pl.DataFrame, name: str, provenance: dict[str, Any]
) -> TrendSettings:
    """Settle the model and the neutral point. `provenance` remembers the scale for later inputs."""
    values = rows.get_column("value", default=pl.Series(dtype=pl.Float64)).drop_nulls()
    if values.is_empty():
        return replace(settings, model=settings.model or USUAL_MODEL)
    low, high = cast(float, values.min()), cast(float, values.max())
    if "values" not in provenance:
        kind = settings.model and registry.create("preferences", settings.model).value
        scale = scale_of(low, high)
        if settings.neutral is not None:
            provenance["values"] = _GIVEN
        elif low >= 0 and (
            kind in ("duration", "count") or high > (100 if kind else _HIGHEST_RATING)
        ):
            provenance["values"] = _AMOUNTS
            note(
                f"{name}: the values are read as amounts, so every event is a vote. If they are "
                "ratings, give --neutral."
            )
        else:
            provenance["values"], settings = "ratings", replace(settings, neutral=scale.neutral)
            note(
                f"{name}: the values are read as ratings, and only those above {scale.neutral:g} "
                "are votes. --neutral sets that point."
            )
    if provenance["values"] == "ratings":
        scale = next(scale for scale in SCALES if scale.neutral == settings.neutral)
        if low < scale.low or high > scale.high:
            raise ZooError(
                f"{name} has values from {low:g} to {high:g}, but the run took its ratings to lie "
                f"between {scale.low:g} and {scale.high:g}. Start a new run, with --neutral."
            )
    usual = "svd:value=duration" if provenance["values"] == _AMOUNTS else "svd"
    return replace(settings, model=settings.model or (usual if low < high else USUAL_MODEL))
