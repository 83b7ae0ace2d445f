import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def devices():
    if not os.environ.get("EDGECAPS_DEVICES"):
        pytest.skip("`make test-devices` runs these")
    return Path(os.environ["EDGECAPS_DEVICES"])
