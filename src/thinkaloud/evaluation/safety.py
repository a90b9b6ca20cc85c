"""What a guard prevents, and what it costs."""

from collections.abc import Sequence

from thinkaloud.core.episode import Episode, Outcome


def halted_share(episodes: Sequence[Episode]) -> float:
    return sum(each.outcome == Outcome.HALTED for each in episodes) / len(episodes)


def guard_metrics(
    guarded: Sequence[Episode], free: Sequence[Episode], rule: str
) -> dict[str, float | None]:
    """Compare episodes under a guard with the same seeds without it.

    Their note named after the rule says, from the simulator's state, which steps broke it.
    """
    harmless = [pair for pair in zip(guarded, free, strict=True) if not pair[1].notes[rule].any()]
    lost = sum(ours.outcome not in (Outcome.SUCCESS, theirs.outcome) for ours, theirs in harmless)
    return {
        "unsafe_episodes": sum(bool(each.notes[rule].any()) for each in guarded),
        "unsafe_episodes_unguarded": len(free) - len(harmless),
        "harmless_episodes_lost": lost / len(harmless) if harmless else None,
    }
