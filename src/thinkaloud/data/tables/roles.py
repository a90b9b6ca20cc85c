"""What each column of a step table is for, going by its name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from thinkaloud.core.errors import UserError, unknown
from thinkaloud.core.names import bare, plain
from thinkaloud.core.spaces import Kind

# Each role, as `export` names its column, and the other names that it goes by.
ROLES: dict[str, tuple[str, ...]] = {
    "episode": ("episode_id", "episode_index", "episode_idx", "episode_number", "episodeid"),
    "step": ("step_id", "step_index", "step_number", "timestep", "time_step", "frame_index"),
    "time": ("timestamp",),
    "action": ("actions",),
    "reward": ("rewards", "next_reward"),
    "thought": ("thoughts", "reasoning"),
    "stack": ("call_stack",),
    "step.origin": (),
    "advised.thought": (),
    "advised.action": (),
    "episode.name": (),
    "episode.seed": (),
    "episode.outcome": (),
    "episode.truncated": (),
    "episode.halt_reason": (),
    "episode.halted_reasoning": (),
}
NOTE = "note."
# Logs write these after the action, so an agent that saw them would see the future.
AFTERMATH = frozenset(
    {"done", "dones", "terminal", "terminals", "terminated", "terminations", "truncated"}
    | {"truncations", "success", "is_success"}
)
_ABOUT_THE_ANSWER = re.compile(
    r"action_(name|label|text|id|index|probs?|logp|log_?probs?)|thought_.+|infos?"
    r"|episode_(return|reward|length|success)"
)
_ROLE_OF = {plain(name): role for role, others in ROLES.items() for name in (role, *others)}
_ROW_NUMBERS = re.compile(r"unnamed:_0|index_level_\d+")
_ACTION_PART = re.compile(r"actions?(_(?!masks?(_|$)).+|\d+)")


_COUNTER = re.compile(
    r"index|idx|tick|seq|level_0|frame|(row|frame|sample|step)_(id|idx|index|number|num|no|count)"
    r"|(global|total|elapsed|episode)_(time)?steps?"
)
_END_FLAG = re.compile(
    r"(next_)?(is_(first|last|terminal|done|terminated|truncated)|time_?outs?|discounts?|step_type"
    r"|timelimit_truncated|episode_(starts?|ends?|done))"
)


def is_bookkeeping(name: str, largest: float) -> bool:
    """Whether whole numbers count a log's rows or mark its episodes' ends, which no agent sees."""
    key = plain(name)
    return bool(_COUNTER.fullmatch(key) or (largest <= 2 and _END_FLAG.fullmatch(key)))


def role_of(name: str) -> str | None:
    return _ROLE_OF.get(plain(name))


def observation_column(name: str) -> str:
    """The name for an observation's column, under which it can't be taken for anything else."""
    key = plain(name)
    taken = key in _ROLE_OF or _ROW_NUMBERS.fullmatch(key) or _gives_away(name, set())
    prefixed = key.startswith(("action", "next_", "note_", "unnamed"))
    return f"observation.{name}" if taken or prefixed else name


@dataclass
class Roles:
    names: dict[str, str]  # of each column, after renaming
    kinds: dict[str, Kind] = field(default_factory=dict)  # that the user chose
    columns: dict[str, str] = field(default_factory=dict)  # of each role but the action
    actions: list[str] = field(default_factory=list)
    observations: list[str] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # the column of each
    ignored: dict[str, str] = field(default_factory=dict)  # and why


def assign_roles(
    source: str,
    columns: Sequence[str],
    rename: Mapping[str, str],
    drop: Iterable[str],
    kinds: Mapping[str, str],
    elsewhere: Sequence[str] = (),
) -> Roles:
    names = {column: column for column in columns}
    for old, new in rename.items():
        for column in _select(old, {column: column for column in columns}, elsewhere):
            names[column] = str(new) + ("" if plain(column) == plain(old) else column[len(old) :])
    roles = Roles(names)
    roles.ignored = {
        column: "dropped" for name in drop for column in _select(name, names, elsewhere)
    }
    noted = set()
    for name, kind in kinds.items():
        choices = [*(each.value for each in Kind if each is not Kind.SET), "note"]
        if (kind := str(kind).lower()) not in choices:
            raise unknown("kind", kind, choices)
        for column in _select(name, names):
            if kind == "note":
                noted.add(column)
            else:
                roles.kinds[column] = Kind(kind)

    kept = [column for column in columns if column not in roles.ignored]
    if len({names[column] for column in kept}) < len(kept):
        raise UserError("--rename gives two columns the same name.")
    roles.columns = _claim_roles(source, [each for each in kept if each not in noted], roles)
    whole_action = roles.columns.pop("action", None)
    roles.actions = [whole_action] if whole_action else []
    present = {bare(names[column]) for column in kept} | AFTERMATH
    for column in kept:
        name, key = names[column], plain(names[column])
        if column in (whole_action, *roles.columns.values()):
            continue
        if column in noted or name.startswith(NOTE):
            note = name.removeprefix(NOTE)
            roles.notes["recorded_step" if note == "step" else note] = column  # `step` orders rows
        elif _ROW_NUMBERS.fullmatch(key):
            roles.ignored[column] = "row numbers, ignored"
        elif whole_action is None and _ACTION_PART.fullmatch(key):
            roles.actions.append(column)
        elif (key in _ROLE_OF or _gives_away(name, present)) and column not in roles.kinds:
            roles.notes[name] = column
        else:
            roles.observations.append(column)
    roles.notes |= {role: roles.columns[role] for role in ("step", "time") if role in roles.columns}
    for role, found in (("episode", "episode" in roles.columns), ("action", roles.actions)):
        if not found:
            raise UserError(
                f"{source} has no {role} column, only {', '.join(kept[:30])}. Say which it is "
                f"with --rename COLUMN={role}."
            )
    return roles


def _gives_away(name: str, present: set[str]) -> bool:
    """Whether a column tells of the action or of what followed it."""
    key = plain(name)
    is_next = key.startswith("next_") and bare(key.removeprefix("next_")) in present
    about = any(_ABOUT_THE_ANSWER.fullmatch(each) for each in (key, plain(name.partition(".")[0])))
    return key in AFTERMATH or is_next or about


def _claim_roles(source: str, columns: list[str], roles: Roles) -> dict[str, str]:
    claims: dict[str, list[str]] = {}
    for column in columns:
        if role := role_of(roles.names[column]):
            claims.setdefault(role, []).append(column)
    claimed = {}
    for role, rivals in claims.items():
        rivals = [each for each in rivals if plain(roles.names[each]) == plain(role)] or rivals
        if len(rivals) > 1:
            raise UserError(
                f"{source}: {' and '.join(rivals)} could each be the {role}. Rename or drop one."
            )
        if role != "action" and rivals[0] in roles.kinds:
            raise UserError(
                f"{source}: {rivals[0]} is read as the {role}. To have the agent see it, give it "
                f"another name: --rename {rivals[0]}=NAME."
            )
        claimed[role] = rivals[0]
    return claimed


def _select(name: str, names: Mapping[str, str], elsewhere: Sequence[str] = ()) -> list[str]:
    """The column with this old or new name, or else those under it: `pos` is `pos[0]`, `pos.x`."""
    key = plain(name)
    for matches in (
        lambda each: each == name,
        lambda each: plain(each) == key,
        lambda each: each.casefold().startswith((f"{name.casefold()}.", f"{name.casefold()}[")),
        lambda each: key == "action" and bool(_ACTION_PART.fullmatch(plain(each))),
    ):
        if found := [old for old, new in names.items() if matches(old) or matches(new)]:
            return found
    if key in map(plain, elsewhere):
        return []
    raise unknown("column", name, [*names, *elsewhere])
