import numpy as np

import thinkaloud
from thinkaloud.methods.thought_cloning.objective import CloningObjective


def test_a_share_of_episodes_is_cut_to_a_first_step_that_isnt_an_ending(tmp_path, monkeypatch):
    dealt, deal = [], CloningObjective._frames
    monkeypatch.setattr(
        CloningObjective, "_frames", lambda *given: dealt.append(deal(*given)) or dealt[-1]
    )
    episode = {"observations": np.arange(3.0)[:, None], "actions": ["in", "on", "out"]}
    thinkaloud.from_arrays([episode] * 20, tmp_path / "data", self_ending=True)
    settings = {"width": 8, "first_steps": 0.75, "validation_episodes": 0}
    thinkaloud.train(tmp_path / "data", tmp_path / "run", method="bc", updates=2, settings=settings)
    endings = [tuple(frames.ended) for frames in dealt]
    assert set(endings) == {(False,), (False, False, False, True)}
    assert 0.65 < endings.count((False,)) / len(endings) < 0.85
