"""An experiment from its file and its flags, and what is refused."""

import re
from pathlib import Path

import pytest

from bimode.base.errors import UsageError
from bimode.harness.experiment.reading import read_experiment

DOCS = Path(__file__).parents[3] / "docs"


def experiment_of(folder, text, encoding="utf-8", **flags):
    (folder / "study.toml").write_text(text, encoding=encoding)
    return read_experiment(folder / "study.toml", flags)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_override_the_file_and_its_paths_start_at_its_folder(tmp_path, encoding):
    text = 'suite = "s.toml"\r\nout = "o"\r\nseeds = [1, "4-5"]\r\nrepeats = 2\r\n'
    text += "budget = {tokens = 9, time_s = 5}"
    experiment = experiment_of(tmp_path, text, encoding, repeats=3, budget={"tokens": 7})
    assert (experiment.suite, experiment.out) == (str(tmp_path / "s.toml"), tmp_path / "o")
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
    assert experiment_of(tmp_path, text).arms == arms


def test_players_share_the_top_level_settings_and_the_reference_agent_replaces_them(tmp_path):
    text = 'agent = "llm"\n[players.a]\nmodel = "x"\n[players.b]\nagent = "codex"'
    players = experiment_of(tmp_path, text).players
    assert [(p.name, p.agent, p.model) for p in players] == [("a", "llm", "x"), ("b", "codex", None)]
    (player,) = experiment_of(tmp_path, text, agent="reference").players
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
        (
            'agent = "llm"\n[players.a]\nmodle = "x"',
            "study.toml:3: players.a.modle: unknown key. Did you mean",
        ),
        ("\nagent = 3", "study.toml:2: agent: Input should be a valid string"),
        ('[arms.x.product]\nexecutible = "x"', "study.toml:2: arms.x.product.executible: unknown key. Did"),
        ('[[players]]\nmodel = "x"', "such as [players.NAME]"),
    ],
)
def test_a_mistake_in_the_file_gets_its_place_and_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        experiment_of(tmp_path, text)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"model": "openai:x"}, "--model needs --agent llm"),
        ({"agent": "reference", "base_url": "http://127.0.0.1"}, "calls no model"),
        ({"agent": "llm", "command": "x"}, "--command needs --agent command"),
        ({"agent": "llm", "from": "x"}, "--from names a run to replay"),
        ({"baseline": "repl-batched"}, "not among this run's arms"),
        ({"agent": "llm", "model": "m", "base_url": "localhost:8080"}, "--base-url: must look like"),
        ({"agent": "llm", "model": "m", "base_url": "http://me:word@127.0.0.1/v1"}, "no login"),
        ({"agent": "lm"}, "--agent: There is no agent 'lm'"),
        ({"judge": {"base_url": "http://127.0.0.1"}}, "--judge: is missing"),
        ({"arms": ","}, "--arms: names nothing"),
        ({"jobs": 0}, "--jobs: Input should be greater than 0"),
    ],
)
def test_contradictory_flags_are_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        read_experiment(None, flags)


@pytest.mark.parametrize("page", ["ci.md", "running.md"])
def test_the_documented_experiment_files_load(tmp_path, page):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples and all(len(experiment_of(tmp_path, text).arms) > 1 for text in examples)


@pytest.mark.parametrize(
    "text",
    [
        ".".join(["a"] * 20_000) + " = 1",
        "[" + " . ".join(['"a"'] * 20_000) + "]",
        "options = " + "[" * 200 + "]" * 200,
        "options = " + "[" * 5000 + "]" * 5000,
    ],
    ids=["a dotted key", "a table's name", "lists", "lists past Python's stack"],
)
def test_a_file_that_is_nested_past_the_limit_is_refused(tmp_path, text):
    with pytest.raises(UsageError, match="nested more than 100 levels deep"):
        experiment_of(tmp_path, text)
