"""The article's four tasks on the real sites, as a suite file. They need the network and are untried."""

from pathlib import Path

from bimode.tasks.declared import load_file

TASKS = load_file(Path(__file__).parent / "suite.toml")
