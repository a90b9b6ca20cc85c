import pytest

import thinkaloud
from thinkaloud.methods import find_method
from thinkaloud.methods.base import RunSize
from thinkaloud.runs.run import open_run


@pytest.mark.parametrize(
    ("options", "width", "momentum"),
    [
        ({}, 64, 0.85),
        ({"preset": "default"}, 96, 0.95),
        ({"settings": {"learning-rate": 0.01}}, 96, 0.95),
    ],
)
def test_a_short_run_is_narrower_unless_told_otherwise(
    options, width, momentum, maze_data, tmp_path
):
    settings = {"validations": 0, **options.get("settings", {})}
    thinkaloud.train(
        maze_data, tmp_path, updates=1, preset=options.get("preset"), settings=settings
    )
    recipe = open_run(tmp_path).recipe
    assert (recipe.width, recipe.momentum) == (width, momentum)


def test_only_many_long_missions_are_cut_and_only_in_a_short_run(maze_data):
    spaces = thinkaloud.open_dataset(maze_data).spaces

    def sized(episodes, length, updates=None, minutes=None):
        size = RunSize(spaces, episodes, episodes * length, updates, minutes)
        return find_method("tc").sized_settings(size)

    assert sized(5000, 90, minutes=5)["first_steps"]
    assert "first_steps" not in sized(5000, 14, 200) | sized(100, 90, 200)
    assert sized(5000, 90) == sized(5000, 90, 5000) == sized(5000, 90, minutes=60) == {}
