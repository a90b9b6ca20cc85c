"""A score as it is reported. `eval` and the viewer both take their figures' text from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from thinkaloud.evaluation.intervals import difference_interval


class Baselines(NamedTuple):
    """The same measure, for two rules that ignore the observations."""

    constant: float  # always the scored data's commonest value, or its mean
    last: float  # the value recorded before, and the constant at first


@dataclass(frozen=True)
class Measure:
    name: str
    value: float
    interval: tuple[float, float] | None = None  # at 95%
    form: str = "%"  # a share, or else a format specification
    note: str = ""  # such as its baselines

    @property
    def texts(self) -> tuple[str, str]:
        """The value and the interval. A share has enough decimals to tell the ends apart."""
        form = self.form
        if form == "%":
            low, high = self.interval or (0, 1)
            places = next((n for n in range(1, 6) if f"{low:.{n}%}" != f"{high:.{n}%}"), 6)
            form = f".{places}%"
        return f"{self.value:{form}}", " to ".join(f"{end:{form}}" for end in self.interval or ())

    def __str__(self) -> str:
        value, interval = self.texts
        line = f"{self.name}: {value}" + (f" (95% interval {interval})" if interval else "")
        return f"{line}\n  {self.note}" if self.note else line


def paired_difference(
    name: str, ours: Sequence[float], theirs: Sequence[float], is_share: bool
) -> Measure:
    """Between two agents' scores on the same episodes. That of shares is in percentage points."""
    first, second = np.array([ours, theirs], float)
    scale, form = (100, "+.1f") if is_share else (1, "+.3f")
    low, high = difference_interval(first, second)
    counts = (int(count.sum()) for count in (first > second, first < second, first == second))
    return Measure(
        name + ", in points" * is_share,
        scale * float(np.mean(first - second)),
        (scale * low, scale * high),
        form,
        "ahead in {:,} episodes, behind in {:,}, level in {:,}".format(*counts),
    )
