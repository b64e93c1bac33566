"""Fixtures of the harness's tests."""

import pytest

from bimode.harness.errors import warn_once
from tests.harness.agents.playing import DUMMY_KEY
from tests.harness.running.study import new_study


@pytest.fixture(autouse=True)
def dummy_keys(monkeypatch, tmp_path):
    """No test may find the keys or the login of whoever runs it."""
    monkeypatch.setenv("OPENAI_API_KEY", DUMMY_KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", DUMMY_KEY)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.delenv("BIMODE_PASS_ENV", raising=False)
    warn_once.cache_clear()


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as made:
        yield made
