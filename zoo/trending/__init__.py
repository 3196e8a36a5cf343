"""Events to repeated elections. A preference model needs only the names below."""

from zoo.trending.preferences import Activity, PreferenceModel, Preferences, Vectors, places

__all__ = ["Activity", "PreferenceModel", "Preferences", "Vectors", "places"]
