"""What must hold of episodes before they are stored."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Field, Kind, Spaces

_LARGE_BYTES = 1 << 16
_PER_STEP = ("rewards", "thoughts", "stacks", "origins", "advised_thoughts", "advised_actions")


def check_episodes(episodes: Sequence[Episode], spaces: Spaces, first_number: int = 0) -> None:
    """Refuse episodes that don't fit the spaces, naming the first such."""
    locating(
        lambda part: _check(episodes[part], spaces),
        len(episodes),
        lambda at: f"Episode {episodes[at].id or first_number + at}",
    )


@contextmanager
def placed(place: object) -> Iterator[None]:
    """Say where a user's mistake is, before what it is."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from error


def locating[T](convert: Callable[[slice], T], count: int, place: Callable[[int], str]) -> T:
    """Convert `count` items at once. If that is refused, bisect to name the first at fault."""
    try:
        return convert(slice(None))
    except UserError:
        start, stop = 0, count
        while stop - start > 1:
            middle = (start + stop) // 2
            try:
                convert(slice(start, middle))
                start = middle
            except UserError:
                stop = middle
        with placed(place(start)):
            convert(slice(start, stop))
            raise  # the fault lies between items


def _check(episodes: Sequence[Episode], spaces: Spaces) -> None:
    names = {field.name for field in spaces.observation}
    for episode in episodes:
        if episode.observations.keys() != names:
            raise UserError(f"it observes {sorted(episode.observations)}, not {sorted(names)}.")
        steps, seen = len(episode), set(map(len, episode.observations.values()))
        if len(seen) > 1 or seen - {steps, steps + 1}:
            raise UserError(f"it has {steps} actions but {sorted(seen)} observations.")
        for name in _PER_STEP:
            if (array := getattr(episode, name)) is not None and len(array) != steps:
                raise UserError(f"it has {steps} actions but {len(array)} {name}.")
    _check_values(spaces.action, [episode.actions for episode in episodes])
    for field in spaces.observation:
        _check_values(field, [episode.observations[field.name] for episode in episodes])


def _check_values(field: Field, arrays: list[np.ndarray]) -> None:
    if not all(isinstance(array, np.ndarray) for array in arrays):
        raise UserError(f"{field.name} must be a NumPy array.")
    arrays = [array for array in arrays if len(array)]
    for shape in {array.shape[1:] for array in arrays} - {field.shape}:
        raise UserError(f"{field.name} has shape {shape}, not {field.shape}.")
    # Small arrays are quicker to check together, and large ones aren't worth a copy.
    large = [array for array in arrays if array.nbytes > _LARGE_BYTES]
    small = [array for array in arrays if array.nbytes <= _LARGE_BYTES]
    for values in [np.concatenate(small), *large] if small else large:
        kinds = "OU" if field.kind is Kind.TEXT else "biu" if field.sizes else "biuf"
        if values.dtype.kind not in kinds:
            raise UserError(f"{field.name} holds {values.dtype}, which isn't a {field.kind}.")
        field.checked(values)
