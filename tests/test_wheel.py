"""The wheel holds everything, under one name, and works away from the checkout."""

import csv
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
PACKAGES = ("base", "runtime", "modes", "tasks", "harness")


def test_the_wheel_runs_the_main_job_from_another_directory(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "env"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {f"bimode/{path.relative_to(source)}" for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--wheel", source], check=True, capture_output=True)
    (wheel,) = (source / "dist").glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected

    # The dependencies are borrowed. A path named in a .pth file does not bring its own .pth files along.
    venv.create(installed)
    (next(installed.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--python", installed / "bin" / "python", "install"]
    subprocess.run(
        [*pip, "--no-deps", "--no-index", "--ignore-installed", wheel], check=True, capture_output=True
    )
    command = [installed / "bin" / "bimode", "run", "--tasks", "mortgage", "--seeds", "1", "--out", "run"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "rounds" in result.stdout
    rows = list(csv.DictReader((tmp_path / "run" / "episodes.csv").read_text().splitlines()))
    assert sorted((row["arm"], row["success"]) for row in rows) == [("heredoc", "1"), ("repl", "1")]
    assert "data:image/svg" in (tmp_path / "run" / "report.html").read_text()
