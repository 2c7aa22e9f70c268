import pytest

from tests.flow.runtime.parts import Rig


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)
