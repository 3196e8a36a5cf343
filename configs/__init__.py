"""The shipped recipes, studies and keyword lists."""
