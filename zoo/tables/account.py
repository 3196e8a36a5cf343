"""What a reader took from a table and what it left, to be said and to be recorded."""

from dataclasses import asdict, dataclass, field
from typing import Any

_LISTED = 8  # unused columns


@dataclass
class Account:
    name: str
    rows: int | None = None
    export: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # by role
    unused: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)  # by the reason
    policy: dict[str, Any] = field(default_factory=dict)

    def sentence(self) -> str:
        roles = [
            role if role == column.lower() else f"{role} from {column}"
            for role, column in self.columns.items()
        ]
        kind = f" as {self.export}" if self.export else ""
        said = f"Read {self.rows or 0:,} rows of {self.name}{kind}: {'; '.join(roles)}."
        if self.unused:
            more = f" and {len(self.unused) - _LISTED:,} more" if self.unused[_LISTED:] else ""
            said += f" Not used: {', '.join(name[:40] for name in self.unused[:_LISTED])}{more}."
        if left := [f"{count:,} {why}" for why, count in self.left_out.items() if count]:
            said += f" Left out: {', '.join(left)}."
        return said

    def record(self) -> dict[str, Any]:
        """For config.yaml."""
        return {
            key: value
            for key, value in asdict(self).items()
            if value and key not in ("name", "unused")
        }
