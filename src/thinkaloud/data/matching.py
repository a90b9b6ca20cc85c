"""Finding, for each element of one observation space, the element of another that holds it."""

from collections.abc import Sequence
from dataclasses import dataclass

from thinkaloud.core.errors import UserError
from thinkaloud.core.names import Names, bare
from thinkaloud.core.spaces import Field


@dataclass(frozen=True, eq=False)
class FieldElement:
    """One entry of a vector, or the whole of any other field."""

    field: Field
    index: int | None
    names: tuple[str, ...]  # the user's own comes first

    @property
    def shape(self) -> tuple[int, ...]:
        return self.field.shape if self.index is None else ()

    def takes(self, other: FieldElement) -> bool:
        return self.field.takes(other.shape) if self.index is None else not other.shape

    @property
    def fill(self) -> tuple[float | None, ...]:
        if not self.field.fill:
            return (None,)
        return self.field.fill if self.index is None else (self.field.fill[self.index],)


@dataclass(frozen=True)
class Match:
    sources: dict[str, list[FieldElement]]  # for each wanted field, in the order of its elements
    guesses: list[
        tuple[FieldElement, FieldElement]
    ]  # (found, wanted), where only their order paired them


def elements(field: Field) -> list[FieldElement]:
    if len(field.shape) != 1:
        return [FieldElement(field, None, (*field.columns, field.name))]
    own = field.columns or field.parts
    whole = (field.name,) if field.shape == (1,) else ()
    return [
        FieldElement(field, index, (*own[index : index + 1], numbered, *whole))
        for index, numbered in enumerate(field.element_names)
    ]


def match_observations(found: Sequence[Field], wanted: Sequence[Field]) -> Match:
    """Pair elements by name. Only a vector whose entries have no names is paired by order."""
    have = [element for field in found for element in elements(field)]
    need = [element for field in wanted for element in elements(field)]
    names = Names((name, element) for element in have for name in element.names)
    by_name = {}
    for element in need:
        if sources := [names[name] for name in element.names if name in names]:
            by_name[element] = sources[0]
    by_order: dict[FieldElement, FieldElement] = {}
    if len(by_name) < len(need):
        by_order = _families(need, have) | {b: a for a, b in _families(have, need).items()}
    if len(by_name | by_order) < len(need) == len(have) and (_nameless(found) or _nameless(wanted)):
        by_order = dict(zip(need, have, strict=True))
    links = by_name | by_order
    fitting = [each for each in need if each in links and each.takes(links[each])]
    used = {links[each] for each in fitting}
    if len(used) < len(need) or _cuts_a_vector(have, used, names, wanted):
        raise UserError(f"it has {_outline(found)}, where {_outline(wanted)} is wanted.")
    paired: dict[str, list[FieldElement]] = {}
    for element in need:
        paired.setdefault(element.field.name, []).append(links[element])
    guesses = [(source, each) for each, source in by_order.items()] if len(need) > 1 else []
    return Match(paired, guesses)


def match_actions(found: Field, wanted: Field) -> list[FieldElement]:
    have, need = elements(found), elements(wanted)
    mine, theirs = (field.columns or field.parts for field in (wanted, found))
    if [each.shape for each in have] == [each.shape for each in need]:
        if not (mine and theirs) or len(need) == 1:
            return have
        names = Names(zip(theirs, have, strict=True))
        if all(name in names for name in mine):
            return [names[name] for name in mine]
    raise UserError(f"it has {_outline([found])}, where {_outline([wanted])} is wanted.")


def _families(
    vectors: list[FieldElement], scalars: list[FieldElement]
) -> dict[FieldElement, FieldElement]:
    """Pair a vector such as `goal` with columns such as `goal_x` and `goal_y`."""
    members: dict[str, list[FieldElement]] = {}
    for element in vectors:
        if element.index is not None and not element.field.columns:
            members.setdefault(bare(element.field.name), []).append(element)
    pairs: dict[FieldElement, FieldElement] = {}
    for stem, vector in members.items():
        family = [each for each in scalars if bare(each.names[0]).startswith(f"{stem}_")]
        if len(family) == len(vector):
            pairs.update(zip(vector, family, strict=True))
    return pairs


def _cuts_a_vector(
    have: list[FieldElement],
    used: set[FieldElement],
    names: Names[FieldElement],
    wanted: Sequence[Field],
) -> bool:
    """Whether entries are left over. The first four of six aren't a vector of four."""
    drawn_on = {each.field.name for each in used if not each.field.columns}
    beyond = (f"{field.name}[{field.shape[0]}]" for field in wanted if len(field.shape) == 1)
    return any(each.field.name in drawn_on and each not in used for each in have) or any(
        name in names and names[name] not in used for name in beyond
    )


def _nameless(fields: Sequence[Field]) -> bool:
    """Whether the fields are those of a Box, a Discrete or a Tuple."""
    return not any(
        field.columns or any(isinstance(key, str) for key in field.path) for field in fields
    )


def _outline(fields: Sequence[Field]) -> str:
    return ", ".join(
        ", ".join(field.columns or field.parts) or f"{field.name}{list(field.shape) or ''}"
        for field in fields
    )
