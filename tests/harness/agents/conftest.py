"""No test may find the keys or the login of whoever runs it."""

import pytest

from bimode.harness.notices import warn_once
from tests.harness.agents.playing import DUMMY_KEY


@pytest.fixture(autouse=True)
def dummy_keys(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", DUMMY_KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", DUMMY_KEY)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.delenv("BIMODE_PASS_ENV", raising=False)
    warn_once.cache_clear()
