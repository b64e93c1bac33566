"""What a run sets out to do: its file, its flags, its order, and what it refuses."""

import re
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bimode.harness.cli import app
from bimode.harness.errors import UsageError
from bimode.harness.record import Key
from bimode.harness.running.plan import interleave
from bimode.harness.running.request import Request, read_file, read_flags
from bimode.harness.running.resolve import resolve
from bimode.tasks import SuiteError

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture
def dry_run(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    return lambda *words: CliRunner().invoke(app, ["run", *words, "--dry-run"], catch_exceptions=False).output


def experiment_of(folder, text, encoding="utf-8", **flags):
    (folder / "study.toml").write_text(text, encoding=encoding)
    return resolve(read_file(folder / "study.toml"), read_flags(flags))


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_the_file_and_its_paths_start_at_its_folder(tmp_path, encoding):
    text = 'suite = "s.toml"\r\nout = "o"\r\nseeds = [1, "4-5"]\r\nrepeats = 2\r\n'
    text += "budget = {tokens = 9, time_s = 5}"
    experiment, logistics = experiment_of(tmp_path, text, encoding, repeats=3, budget={"tokens": 7})
    assert (experiment.suite, logistics.out) == (str(tmp_path / "s.toml"), tmp_path / "o")
    assert (experiment.seeds, experiment.repeats) == ((1, 4, 5), 3)
    assert (experiment.budget.tokens, experiment.budget.time_s) == (7, 5)


@pytest.mark.parametrize(
    ("text", "arms"),
    [
        ('arms = ["REPL", "repl-batched"]', ("repl", "repl-batched")),
        ('[arms.repl]\n[arms.mine]\nparent = "heredoc"', ("repl", "mine")),
        ('[arms.mine]\nparent = "heredoc"', ("heredoc", "mine")),
    ],
)
def test_arms_are_a_list_or_tables(tmp_path, text, arms):
    assert experiment_of(tmp_path, text)[0].arms == arms


def test_players_share_the_top_level_settings_and_the_reference_agent_replaces_them(tmp_path):
    text = 'agent = "llm"\n[players.a]\nmodel = "x"\n[players.b]\nagent = "codex"'
    players = experiment_of(tmp_path, text)[0].players
    assert [(p.name, p.agent, p.model) for p in players] == [("a", "llm", "x"), ("b", "codex", None)]
    (player,) = experiment_of(tmp_path, text, agent="reference")[0].players
    assert (player.agent, player.model) == ("reference", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nsedes = 3", "study.toml:2: sedes: unknown key. Did you mean seeds?"),
        ("[budget]\ntokens = -1", "study.toml:2: budget.tokens: Input should be greater than 0"),
        ("[budget]\nrepeats = 2", "study.toml:2: budget.repeats: this key belongs at the top"),
        ('seeds = "5-1"', "study.toml:1: seeds: Cannot read '5-1'"),
        ('\n[arms.x]\nparent = "herdoc"', "study.toml:2: arms.x: There is no arm 'herdoc'"),
        ('arms = ["repl"]\n[arms.x]\nparent = "repl"', "give each an empty table"),
        ('[[tasks]]\nname = "a"', "this is a suite file"),
        ('primary_metric = "speed"', "study.toml:1: primary_metric: no such metric"),
        ('[[players]]\nmodel = "x"', "such as [players.NAME]"),
    ],
)
def test_a_mistake_in_the_file_gets_its_place_and_cause(tmp_path, text, message):
    with pytest.raises((SuiteError, UsageError), match=re.escape(message)):
        experiment_of(tmp_path, text)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"model": "openai:x"}, "--model needs --agent llm"),
        ({"agent": "reference", "base_url": "http://127.0.0.1"}, "calls no model"),
        ({"agent": "llm", "command": "x"}, "--command needs --agent command"),
        ({"agent": "llm", "from": "x"}, "--from names a run to replay"),
        ({"baseline": "repl-batched"}, "not among this run's arms"),
        ({"jobs": 0}, "--jobs: Input should be greater than 0"),
    ],
)
def test_contradictory_flags_are_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        resolve(Request(), read_flags(flags))


@pytest.mark.parametrize("page", ["ci.md", "running.md"])
def test_the_documented_experiment_files_load(tmp_path, page):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples and all(len(experiment_of(tmp_path, text)[0].arms) > 1 for text in examples)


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
