"""The fixture of the tests that run `bimode run`."""

import pytest

from tests.harness.running.study import new_study


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as made:
        yield made
