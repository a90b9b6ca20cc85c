"""What an agent has learned, as pseudo-code."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ProcedureText:
    name: str
    text: str
    agreement: float | None  # None if it made no decision in the episodes that were checked
    decisions: int


@dataclass(frozen=True)
class Program:
    text: str
    agreement: float  # the share of decisions that the text makes as the networks do
    decisions: int
    episode_agreement: float  # the share of episodes in which it makes all of them so
    episodes: int
    procedures: list[ProcedureText]

    def __str__(self) -> str:
        return (
            "# A procedure's rule runs again after each of its calls and actions, until it returns."
            f"\n\n{self.text}\n\n"
            f"# This text agrees with the networks on {self.agreement:.1%} of {self.decisions:,} "
            f"decisions,\n# and throughout {self.episode_agreement:.1%} of {self.episodes:,} "
            "episodes."
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Program:
        procedures = [ProcedureText(**each) for each in stored["procedures"]]
        return cls(**{**stored, "procedures": procedures})
