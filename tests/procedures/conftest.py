import os
from pathlib import Path

import pytest

import thinkaloud


@pytest.fixture(scope="session")
def karel_files():
    folder = Path(os.environ.get("THINKALOUD_TEST_DATA", "missing")) / "karel"
    if not folder.is_dir():
        pytest.skip("THINKALOUD_TEST_DATA has no Karel files")
    return folder


@pytest.fixture(scope="session")
def patrol_data(tmp_path_factory):
    path = tmp_path_factory.mktemp("patrol") / "data"
    thinkaloud.collect("karel:patrol", path, episodes=64, labelled=8, workers=1)
    return path


@pytest.fixture(scope="session")
def patrol_run(patrol_data):
    path = patrol_data.with_name("run")
    thinkaloud.train(patrol_data, path, method="php", updates=250)
    return path
