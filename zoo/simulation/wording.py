"""What the simulated town talks about. Each group has its own words for the same topics."""

from typing import NamedTuple


class Topic(NamedTuple):
    stems: tuple[str, ...]  # of its hashtags
    blue: tuple[str, ...]
    red: tuple[str, ...]
    shared: tuple[str, ...]


def _topic(*lists: str) -> Topic:
    return Topic(*(tuple(phrases.split(", ")) for phrases in lists))


FOCUS = "housing"
KEYWORDS = ("rent control", "tenant", "eviction", "affordable housing", "homeless")  # leans blue
DISLIKED = "#evictthemall"

TOPICS = {
    FOCUS: _topic(
        "homes, rents, housing, flats, mortgage, build",
        "rent control, tenant rights in rented homes, evictions from apartments, affordable "
        "housing, homes for homeless families, landlords raising rents, public housing",
        "property taxes on homes, the rights of homeowners, mortgage rates, zoning for family "
        "houses, home values, permits for home builders, buying a first house",
        "house prices, the housing shortage, new apartments, affordable housing, "
        "the housing market",
    ),
    "health": _topic(
        "clinic, nurses, health, care",
        "universal health care, free clinics, mental health services, paid sick leave",
        "choosing your own doctor, insurance premiums, rural hospitals, medical freedom",
        "hospital waiting times, the flu vaccine, prescription drug prices",
    ),
    "schools": _topic(
        "schools, pupils, teach, learn",
        "teacher pay, free school meals, student debt, smaller classes",
        "school choice, charter schools, parents having a say in lessons, trade schools",
        "exam results, the school board, reading skills",
    ),
    "transport": _topic(
        "roads, buses, trains, traffic",
        "bike lanes, free buses, light rail, safer crossings",
        "fuel prices, wider highways, downtown parking, road tolls",
        "potholes, the morning traffic, the old bridge",
    ),
    "sport": _topic(
        "match, team, derby, league",
        "the women's soccer team, the city marathon, youth basketball",
        "Friday night football, the fishing contest, stock car racing",
        "the cup final, the baseball season, our new coach",
    ),
    "food": _topic(
        "food, bake, market, dinner",
        "vegan cooking, the noodle bar, fair trade coffee",
        "the barbecue contest, steak dinners, apple pie",
        "the farmers market, fresh bread, pizza night",
    ),
}

ENDINGS = ("now", "week", "forall", "first", "plan", "watch")
OPENINGS = (
    "We need to talk about",
    "Thinking about",
    "Good discussion today on",
    "Nobody is paying attention to",
    "Just read a piece on",
    "My neighbour asked me about",
    "Big news on",
    "So much to say about",
)
CLOSINGS = ("", "", "What do you think?", "It matters.", "More soon.", "Pass it on.", "Honestly.")
