"""What an agent has learned, as Python."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ProcedureText:
    name: str
    text: str


@dataclass(frozen=True)
class Program:
    text: str
    agreement: float  # the share of steps at which it does as the networks do
    decisions: int  # those steps
    episode_agreement: float  # the share of episodes in which it does so throughout
    episodes: int
    procedures: list[ProcedureText]
    traces: float | None = None  # the share of episodes whose recorded actions it repeats exactly
    checked_on: str = "episodes"
    files: list[str] = field(default_factory=list)  # that were written

    def __str__(self) -> str:
        notes = [
            f"Checked on {self.episodes:,} {self.checked_on}:",
            f"it agrees with the networks at {self.agreement:.1%} of {self.decisions:,} steps, "
            f"and throughout {self.episode_agreement:.1%} of episodes.",
        ]
        if self.traces is not None:
            notes.append(f"It repeats {self.traces:.1%} of their traces exactly.")
        if self.files:
            notes.append(f"Written to {', '.join(self.files)}.")
        return "\n# ".join([f"{self.text}\n", *notes])

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Program:
        procedures = [ProcedureText(each["name"], each["text"]) for each in stored["procedures"]]
        return cls(**{**stored, "procedures": procedures})
