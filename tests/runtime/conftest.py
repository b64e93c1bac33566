"""One space and one site for all the tests of a module, since making a space takes longer than most tests."""

import os
import uuid

import pytest

from tests.modes.driving import browser
from tests.runtime.site import Site
from tests.runtime.stage import Stage


@pytest.fixture(scope="session")
def site():
    with Site() as running:
        yield running


@pytest.fixture(scope="module")
def stage(home, site):
    env = {**os.environ, "BIMODE_HOME": str(home), "BIMODE_SPACE": uuid.uuid4().hex}
    yield Stage(env, site)
    browser(env | {"BIMODE_SPACE": ""}, code=f"await task_spaces.close({env['BIMODE_SPACE']!r})")
