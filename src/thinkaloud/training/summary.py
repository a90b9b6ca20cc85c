"""What `train` returns. It needs no torch, so that help starts fast."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class TrainingSummary:
    run: str
    method: str
    updates: int
    frames: int
    seconds: float  # spent on updates
    parameters: int
    validation: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return (
            f"{self.run}: {self.parameters:,} parameters, {self.updates:,} updates, "
            f"{self.frames:,} frames in {self.seconds:.1f} s"
        )
