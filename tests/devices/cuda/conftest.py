import importlib.util

import pytest


@pytest.fixture(autouse=True)
def stand_in(devices):
    pycuda = importlib.util.find_spec("pycuda")
    if pycuda is None or not pycuda.origin.startswith(str(devices)):
        pytest.skip("`make test-devices` runs these over the stand-in driver")
