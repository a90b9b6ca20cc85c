"""Converting between two descriptions of the same observations and actions.

Two files imported apart may order their columns, or number their categories, differently, and a
table has a column for each entry of an environment's vector. Values always cross over in the
user's terms, never as stored symbols, and one that the other side can't hold is refused.
"""

from dataclasses import replace

import numpy as np

from thinkaloud.core.episode import Episode
from thinkaloud.core.errors import UserError
from thinkaloud.core.spaces import Columns, Field, Kind, Spaces
from thinkaloud.data.checks import locating
from thinkaloud.data.matching import FieldElement, match_actions, match_observations

BOUNDS_SLACK = 0.25  # environments' own observations stray a little beyond their bounds


class Translation:
    """From `source` to `target`.

    On the way `to_environment`, values must be within its bounds, and the target learns the
    source's names for its elements, so that the table's rows still fit it.
    """

    def __init__(self, source: Spaces, target: Spaces, to_environment: bool = False) -> None:
        self.match = match_observations(source.observation, target.observation)
        self._actions = match_actions(source.action, target.action)
        if to_environment:
            fields = tuple(_named(f, self.match.sources[f.name]) for f in target.observation)
            action = _named(target.action, self._actions)
            covers = (len(source.action_names),) == action.sizes
            names = target.action_names or (source.action_names if covers else ())
            target = replace(target, observation=fields, action=action, action_names=names)
            target = replace(target, self_ending=target.self_ending or source.self_ending)
        self.source, self.target, self._bounded = source, target, to_environment

    def observations(self, columns: Columns) -> Columns:
        guessed = {wanted.field.name for _, wanted in self.match.guesses if self._bounded}
        converted = {}
        for field in self.target.observation:
            array = converted[field.name] = _gather(field, self.match.sources[field.name], columns)
            if field.name in guessed:
                try:
                    field.bounded(array, BOUNDS_SLACK)
                except UserError as error:
                    raise UserError(
                        f"{error} The columns may be in another order than the environment's: "
                        f"say which is which with `import --rename COLUMN={field.name}[0] ...`."
                    ) from error
        return converted

    def actions(self, stored: np.ndarray) -> np.ndarray:
        array = translate_actions(self.source, self.target, stored, self._actions)
        return self.target.action.bounded(array) if self._bounded else array

    def episode(self, episode: Episode, place: str) -> Episode:
        def convert(steps: slice) -> Episode:
            seen = {name: array[steps] for name, array in episode.observations.items()}
            advised = episode.advised_actions
            return replace(
                episode,
                observations=self.observations(seen),
                actions=self.actions(episode.actions[steps]),
                advised_actions=None if advised is None else self.actions(advised[steps]),
            )

        return locating(convert, len(episode) + 1, lambda step: f"{place}, step {step}")


def translate_actions(
    source: Spaces, target: Spaces, stored: np.ndarray, sources: list[FieldElement] | None = None
) -> np.ndarray:
    found, wanted = source.action, target.action
    if _in_words(found) and not wanted.labels and not wanted.shape and wanted.sizes:
        if not (names := target.action_names or source.action_names):
            example = f", such as {found.labels[0][0]!r}" if found.labels else ""
            raise UserError(
                f"the actions are words{example}, and the environment's are "
                "numbers. List the words in the environment's order with `import --actions`."
            )
        wanted = replace(wanted, labels=(names,))
    elif _in_words(wanted) and not found.labels and not found.shape and found.sizes:
        names = source.action_names or target.action_names
        found = replace(found, labels=(names,) if names else ())
    sources = sources or match_actions(source.action, target.action)
    return _gather(wanted, [replace(each, field=found) for each in sources], {found.name: stored})


def _named(field: Field, sources: list[FieldElement]) -> Field:
    names = tuple(element.names[0] for element in sources)
    same = names in ((field.name,), tuple(field.element_names))
    if field.dtype.startswith("float") and any(each.field.fill for each in sources):
        field = replace(field, fill=tuple(fill for each in sources for fill in each.fill))
    return field if same else replace(field, columns=names)


def _in_words(field: Field) -> bool:
    labels = (label for each in field.labels for label in each)
    return field.kind is Kind.TEXT or any(isinstance(label, str) for label in labels)


def _storage(field: Field) -> tuple[object, ...]:
    scale = (field.low, field.high) if field.kind is Kind.IMAGE else None
    return field.kind, field.shape, field.dtype, field.labels, scale


def _gather(field: Field, sources: list[FieldElement], columns: Columns) -> np.ndarray:
    origin = sources[0].field
    in_order = all(e.field is origin and e.index in (None, at) for at, e in enumerate(sources))
    if in_order and field.takes(origin.shape):
        if _storage(origin) == _storage(field):
            return field.checked(columns[origin.name])
        return field.encode(origin.values(columns[origin.name]))
    fields = {each.field.name: each.field for each in sources}
    values = {name: each.values(columns[name]) for name, each in fields.items()}
    picked = [
        values[each.field.name] if each.index is None else values[each.field.name][:, each.index]
        for each in sources
    ]
    return field.encode(np.stack(picked, axis=1) if field.shape else picked[0])
