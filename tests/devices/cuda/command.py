"""The `edgecaps` command with TensorRT's double. Its last line on stderr is the misuse that was counted."""

import atexit
import os
import sys

import pytest
import tensorrt_double

from edgecaps.cli.main import main

if __name__ == "__main__":
    world = tensorrt_double.install(pytest.MonkeyPatch(), "tensorrt", float(os.environ.get("FRAME_BUILD_S", 0)))
    atexit.register(lambda: print("misuse:", world.misuse(), file=sys.stderr))
    world.fail(*os.environ.get("FAILING", "").split())
    main()
