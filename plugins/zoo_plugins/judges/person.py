import sys
from collections.abc import Iterator

import click
import polars as pl

from zoo.errors import ZooError, printable
from zoo.relevance import Judge, Topic
from zoo.support import note

_ANSWERS = {"y": True, "n": False, "s": None}
_KEYS = "[y]es  [n]o  [s]kip  [u]ndo  [q]uit"
_MAX_SHOWN = 2000  # characters


class Person(Judge):
    """Asks you in the terminal: one key for each post, with undo."""

    source = "person"

    def __init__(self) -> None:
        self._answered: list[tuple[int, str]] = []  # of earlier rounds too, so that undo reaches

    def answer(self, posts: pl.DataFrame, topic: Topic) -> Iterator[tuple[int, bool | None]]:
        question = f"Is it about {topic.about}?" if topic.about else "Is it on the topic?"
        waiting = posts.select("row", "text").rows()
        while waiting:
            row, text = waiting[0]
            shown = printable(" ".join(text.split())[:_MAX_SHOWN])
            note(f"\n{len(self._answered) + 1}. {shown}\n{question}  {_KEYS}")
            key = self._key()
            if key == "q":
                return
            if key in _ANSWERS:
                self._answered.append(waiting.pop(0))
                yield row, _ANSWERS[key]
            elif self._answered:
                waiting.insert(0, self._answered.pop())
                yield waiting[0][0], None

    def _key(self) -> str:
        while True:
            try:
                key = click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
            except EOFError:  # Ctrl-D
                return "q"
            if not key and not self._answered:
                raise ZooError(
                    "The judge 'person' needs a terminal. Without one, write the questions with "
                    "zoo sample --questions, and give the filled sheet as --labels."
                )
            if not key or key.lower() in (*_ANSWERS, "u", "q"):
                return key.lower() or "q"
