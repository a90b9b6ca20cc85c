import pytest

from thinkaloud.methods import find_method


@pytest.mark.parametrize(
    ("method", "preset", "episodes", "rate", "forcing"),
    [
        ("tc", "paper", 180, 5e-4, 1),
        ("bc", "paper", 296, 5e-5, 1),
        ("tc", "paper-fine-tuning", 40, 5e-4, 0),
        ("bc", "paper-fine-tuning", 40, 5e-5, 0),
    ],
)
def test_the_papers_presets_have_its_batches_and_rates(method, preset, episodes, rate, forcing):
    recipe = find_method(method).presets[preset]
    assert (recipe.frames, recipe.window, recipe.forcing_at(0)) == (20 * episodes, 20, forcing)
    assert [recipe.rate_at(at / 160) for at in (5, 119, 121)] == pytest.approx(
        [rate, rate, rate / 2]
    )
