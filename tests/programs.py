"""Other makers' programs that tests drive. `make test` installs those from npm, and .ci/run the rest."""

import os
import shutil

import pytest


def needs(program):
    """Skip without it, except in CI, where a missing program must fail."""
    missing = not shutil.which(program) and not os.environ.get("CI")
    return pytest.mark.skipif(missing, reason=f"{program} is not installed")
