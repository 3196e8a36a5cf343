"""What a preference model must do."""

import tempfile
from pathlib import Path
from typing import Any

from zoo import registry
from zoo.simulation import Platform
from zoo.testing.problems import unless
from zoo.trending.cycle import CycleRunner
from zoo.trending.saved import FILE, load_stream, save_stream
from zoo.trending.settings import TrendSettings
from zoo.trending.stream import TrendStream


class PreferenceChecks:
    def __init__(self, spec: registry.Spec) -> None:

        self.settings = TrendSettings(k=3, rules=["fair", "stv"], model=spec)
        posts = Platform(size=120, days=4, active_share=0.5).posts
        self.events = posts.select(
            "user", "time", "text", value=posts["text"].str.len_chars() % 5 + 1.0
        )

    def _stream(self, *parts: Any) -> Any:

        stream = TrendStream(CycleRunner(self.settings))
        for number, part in enumerate(parts):
            if number:
                with tempfile.TemporaryDirectory() as folder:
                    save_stream(stream, Path(folder, FILE))
                    stream = load_stream(Path(folder))
            stream.update(part)
        return stream

    def must_give_silent_users_a_ballot(self) -> str | None:
        last = self._stream(self.events).ledger.cycles.row(-1, named=True)
        return unless(last["voters"] > last["active"], "only those who posted have a ballot")

    def must_keep_all_it_learns_in_its_state(self) -> str | None:
        half = len(self.events) * 5 // 8
        whole, resumed = (
            self._stream(self.events),
            self._stream(self.events[:half], self.events[half:]),
        )
        return unless(whole.ledger.winners.equals(resumed.ledger.winners), "a resumed run differs")
