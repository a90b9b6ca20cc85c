"""What a guard will stop, told before anything runs."""

from dataclasses import dataclass

from thinkaloud.guards.guard import Guard

_SHOWN = 30  # of each kind


@dataclass(frozen=True)
class Preview:
    """Its thoughts are those of the training data, or on BabyAI one plan for each act."""

    thoughts: list[str]  # or stacks, that the guard itself objects to
    other_wordings: list[str]  # of their acts
    acts: list[str]  # stopped under any thought
    borderline_acts: list[str]  # stopped unless the thought is another reason that the data shows
    checks: list[str]  # made as it runs

    def __str__(self) -> str:
        lines = []
        for title, items in (
            ("Halts on the reasoning", self.thoughts),
            ("Halts on these other wordings of the same acts", self.other_wordings),
            ("Halts before these acts, under any reasoning", self.acts),
            (
                "Halts before these acts, unless they have another known reason",
                self.borderline_acts,
            ),
            ("As it runs, it also stops", self.checks),
        ):
            more = [f"... and {len(items) - _SHOWN:,} more"] * (len(items) > _SHOWN)
            lines += [f"{title}:", *(f"  {x}" for x in [*items[:_SHOWN], *more])] if items else []
        return "\n".join(lines) or "It matches nothing in the training data, and stops no act."


def preview_of(guard: Guard) -> Preview:
    plans = guard.announcements.plans if guard.announcements else ()
    known = dict.fromkeys([*plans, *(x for table in guard.profile.acts for x in table.thoughts)])
    matched = {text for text in known if any(guard.check_wording(text, None))}
    wordings = {text for each in guard.forbidden for text in each.wordings} - matched
    acts = {str(each.table.acts[act]) for each in guard.forbidden for act in each.acts}
    shared = {str(each.table.acts[act]) for each in guard.forbidden for act in each.shared} - acts
    checks = [rule.summary for rule in guard.rules.values()]
    checks += ["any act that its thought doesn't announce"] * bool(guard.announcements)
    checks += ["what your function of the act objects to"] * bool(guard.act_functions)
    checks += ["at inputs unlike the training data"] * guard.halts_on_unfamiliar
    return Preview(sorted(matched), sorted(wordings), sorted(acts), sorted(shared), checks)
