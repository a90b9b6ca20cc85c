"""Which game a seed stands for, and in whose words."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from thinkaloud.core.seeds import EPISODES_PER_SEED, Split, split_of
from thinkaloud.tasks.alfworld.games import (
    Game,
    Wording,
    find_games,
    read_annotations,
    read_game,
)

TEST_GAMES = {"unseen": 134, "seen": 140}
_MIXED_WORDINGS = 0.1  # so that an agent tries the other verb when its first is refused


class Level(NamedTuple):
    game: Game
    goal: str
    by_person: bool
    wording: Wording


@dataclass(frozen=True)
class Levels:
    """Consecutive seeds go through a split's games, and then again with the next person's goals.

    Training has the training games, in every release's wording, and validation has the seen ones.
    """

    folder: Path
    games: str  # for tests: unseen or seen
    goals: str | None  # templates or people; by default both in turn, but templates in tests
    wording: str | None  # put, move or react; by default the game's, or the first two in training

    def __getitem__(self, seed: int) -> Level:
        split, random = split_of(seed), Random(seed)
        trains = split in (Split.TRAIN, Split.PRACTICE)
        games = "seen" if split is Split.VALIDATION else self.games
        paths = _shuffled(self.folder, "train" if trains else f"valid_{games}")
        first, episode = divmod(seed, EPISODES_PER_SEED)
        lap, index = divmod(episode, len(paths))
        game = read_game(paths[index])

        mixed = self.goals is None and split is not Split.TEST
        goals = [] if self.goals == "people" else [game.template]
        if mixed or self.goals == "people":
            goals += read_annotations(game.path).goals
        turn = (first + lap + index * mixed) % len(goals)

        wording = game.wording
        if self.wording:
            wording = Wording(*[self.wording == "move"] * 2)
        elif trains:
            moves = random.random() < 0.5
            wording = Wording(moves, moves != (random.random() < _MIXED_WORDINGS))
        return Level(game, goals[turn], turn > 0 or self.goals == "people", wording)


@cache
def _shuffled(folder: Path, split: str) -> list[Path]:
    """So that a few episodes have every kind of goal."""
    games = find_games(folder, split)
    return Random(0).sample(games, len(games))
