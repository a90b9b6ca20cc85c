import pytest

from thinkaloud.core.task import TaskSpec
from thinkaloud.tasks import make_task


@pytest.fixture(scope="session")
def level():
    return lambda name: make_task(TaskSpec(f"babyai:{name}"))
