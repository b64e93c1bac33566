"""`bimode doctor` tells what works from what does not, and how to mend it."""

import os
import subprocess

import pytest

pytestmark = pytest.mark.slow


def doctor(tmp_path, **variables):
    env = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "CODEX_HOME": str(tmp_path)}
    env |= {"BIMODE_HOME": str(tmp_path), "BIMODE_CHROMIUM": os.environ.get("BIMODE_CHROMIUM", "")}
    return subprocess.run(["bimode", "doctor"], env=env | variables, capture_output=True, text=True)


def test_a_working_machine_passes_and_no_key_is_shown(tmp_path):
    result = doctor(tmp_path, OPENAI_API_KEY="dummy-value")
    assert result.returncode == 0
    assert "OPENAI_API_KEY is set" in result.stdout
    assert "ANTHROPIC_API_KEY is not set" in result.stdout
    assert "dummy-value" not in result.stdout


def test_each_broken_thing_is_named_with_its_remedy(tmp_path):
    (tmp_path / "daemon").mkdir()
    (tmp_path / "daemon").chmod(0o777)
    result = doctor(tmp_path, BIMODE_CHROMIUM="/no/such/browser")
    assert result.returncode == 1
    assert "BROKEN BIMODE_CHROMIUM names /no/such/browser" in result.stdout
    assert "mode 700" in result.stdout
