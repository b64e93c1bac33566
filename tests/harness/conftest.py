"""Fixtures of the harness's tests."""

import pytest

from bimode.harness.errors import warn_once
from bimode.harness.models.services import SERVICES
from tests.harness.agents.playing import DUMMY_KEY
from tests.harness.running.study import new_study


@pytest.fixture(autouse=True)
def dummy_keys(monkeypatch, tmp_path):
    """No test may find the keys or the login of whoever runs it."""
    for service in SERVICES.values():
        monkeypatch.setenv(service.key_variables[0], DUMMY_KEY)
        monkeypatch.delenv(service.url_variable, raising=False)
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")  # boto3 sends one only over HTTPS.
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", DUMMY_KEY)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.delenv("BIMODE_PASS_ENV", raising=False)
    warn_once.cache_clear()


@pytest.fixture
def study(tmp_path):
    with new_study(tmp_path) as made:
        yield made
