"""What a run sets out to do: its order, its preview, and what it refuses."""

import re
from collections import Counter
from itertools import product

import pytest
from typer.testing import CliRunner

from bimode.base.errors import UsageError
from bimode.harness.cli import app
from bimode.harness.record import Key
from bimode.harness.scheduler.schedule import interleave


@pytest.fixture
def dry_run(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    return lambda *words: CliRunner().invoke(app, ["run", *words, "--dry-run"], catch_exceptions=False).output


@pytest.mark.parametrize(("tasks", "seeds", "arms"), [(4, 5, 2), (3, 1, 2), (4, 3, 3), (1, 8, 4)])
def test_the_order_goes_round_the_tasks_and_each_arm_leads_equally_often(tasks, seeds, arms):
    keys = [Key(f"t{t}", s, 1, f"a{a}") for t, s, a in product(range(tasks), range(seeds), range(arms))]
    pairs = interleave(keys, 0)
    assert sorted(key for pair in pairs for key in pair) == sorted(keys)
    assert all(len(pair) == arms and len({key[:3] for key in pair}) == 1 for pair in pairs)
    assert all(
        len({p[0].task for p in pairs[at : at + tasks]}) == tasks for at in range(0, len(pairs), tasks)
    )
    for group in (pairs, [pair for pair in pairs if pair[0].task == "t0"]):
        leads = [sum(pair[0].arm == f"a{arm}" for pair in group) for arm in range(arms)]
        assert max(leads) - min(leads) <= 1
    assert pairs == interleave(keys, 0) and any(pairs != interleave(keys, other) for other in (1, 2, 3))


def test_a_dry_run_shows_each_brief_and_runs_no_command(study, dry_run):
    suite = study.folder / "suite/suite.toml"
    suite.write_text(suite.read_text().replace("[defaults]", '[defaults]\nsetup = "touch ran"'))
    said = dry_run("paid.toml", "--model", "a", "--model", "b")
    assert "8 episodes of 1 task" in said
    assert Counter(re.findall(r"===== say seed 1 (\w+)", said)) == {"heredoc": 1, "repl": 1}
    assert said.count("Give the title of page 1.") == 2
    assert not (study.out.exists() or study.bought() or (study.folder / "suite/ran").exists())


def test_a_cost_cap_is_refused_where_cost_is_unknown(dry_run):
    with pytest.raises(UsageError, match="what command unlisted costs is not known"):
        dry_run("paid.toml", "--model", "unlisted", "--max-cost", "5")


def test_a_run_too_large_to_hold_is_refused(dry_run):
    with pytest.raises(UsageError, match="at most 200,000"):
        dry_run("paid.toml", "--seeds", "1-50000", "--repeats", "1000000")
