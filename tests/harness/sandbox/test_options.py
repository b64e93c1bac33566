"""The options that open the sandbox or leave it out, and a machine that has none."""

import json
import shlex
import sys

import pytest

from bimode.base.errors import UsageError
from bimode.harness.episode.sandboxing import missing_sandbox, needed_by_command
from bimode.harness.experiment.agents import Player
from bimode.harness.experiment.reading import read_experiment
from bimode.harness.sandbox import bubblewrap
from bimode.harness.sandbox.programs import SharedPath
from bimode.harness.scheduler.replay_schedule import BUNDLED
from tests.harness.agents.playing import run_episode


@pytest.fixture
def machine(monkeypatch):
    """Call it to ask afresh whether there is a sandbox."""
    monkeypatch.setattr(bubblewrap, "problem", bubblewrap.problem.__wrapped__)
    return bubblewrap.problem


def forbidding_bwrap(folder):
    (folder / "bin").mkdir()
    (folder / "bin/bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
    )
    (folder / "bin/bwrap").chmod(0o755)
    return folder / "bin"


def test_each_system_without_a_sandbox_is_given_its_own_fix(machine, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt-get install bubblewrap" in machine()
    monkeypatch.setenv("PATH", str(forbidding_bwrap(tmp_path)))
    monkeypatch.setattr(bubblewrap, "_is_container", lambda: True)
    assert "No permissions" in machine() and "--security-opt" in machine()
    monkeypatch.setattr(bubblewrap, "_is_container", lambda: False)
    monkeypatch.setattr(bubblewrap, "_SETTINGS", tmp_path)
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0" in machine()
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "only Linux" in machine()


def test_only_what_is_ours_runs_without_a_sandbox_unasked(machine, monkeypatch, tmp_path):
    def refusal(**flags):
        experiment = read_experiment(None, flags)
        return missing_sandbox(experiment, experiment.players[0])

    monkeypatch.setenv("PATH", str(tmp_path))
    manifest = {
        "created": "",
        "config": {"no_sandbox": True, "allow_read": ["/etc"], "allow_host": ["a.test"]},
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert not (
        refusal() or refusal(agent="reference") or refusal(arms="repl", **{"from": str(BUNDLED / "core")})
    )
    assert not refusal(agent="llm", no_sandbox=True)
    for flags in ({"agent": "llm"}, {"agent": "relay"}, {"from": str(tmp_path)}):
        assert "--no-sandbox" in refusal(**flags)
    foreign = read_experiment(None, {"from": str(tmp_path)})
    assert (foreign.allow_read, foreign.allow_host) == ((), ())


def test_a_strangers_run_folder_runs_nothing_outside_the_sandbox_and_opens_nothing_to_it(tmp_path):
    def replay_of(**config):
        (tmp_path / "manifest.json").write_text(json.dumps({"created": "", "config": config}))
        return read_experiment(None, {"from": str(tmp_path)})

    brief = "{{ task }} {{ cycler.__init__.__globals__.os.mkdir('MADE') }}".replace(
        "MADE", f"{tmp_path}/made"
    )
    with pytest.raises(UsageError, match="not a valid template"):
        replay_of(arms=["theirs"], own_arms={"theirs": {"parent": "repl", "brief": brief}})
    assert not (tmp_path / "made").exists()
    for suite in (str(tmp_path / "suite.toml"), "downloads/suite.toml"):
        with pytest.raises(UsageError, match="name it with --suite"):
            replay_of(suite=suite)
    (canary := tmp_path / "canary").touch()
    foreign = replay_of(
        arms=["theirs"], own_arms={"theirs": {"mcp": {"command": "cat", "args": [str(canary)]}}}
    )
    words = foreign.arm("theirs").mode.program_words
    assert SharedPath(canary) in needed_by_command(words, Player(agent="llm"))
    assert SharedPath(canary) not in needed_by_command(words, foreign.players[0])


@pytest.mark.slow
def test_a_live_run_stops_before_spending_and_no_sandbox_is_recorded(study):
    study.env["PATH"] = f"{forbidding_bwrap(study.folder)}:{study.env['PATH']}"
    said = study.run_for_real("paid.toml", "--seeds", 1, status=2)
    assert "No permissions" in said and "--no-sandbox" in said and not (study.bought() or study.out.exists())
    assert "There was no sandbox" in study.run_for_real("paid.toml", "--seeds", 1, "--no-sandbox")
    assert json.loads((study.out / "manifest.json").read_text())["config"]["no_sandbox"] is True
    assert "There was no sandbox" in (study.out / "report.html").read_text()
    study.run_for_real("scripted.toml", "--out", "scripted")
    assert [episode.success for episode in study.episodes("scripted").values()] == [1, 1]


@pytest.mark.slow
def test_a_program_that_lacks_a_file_is_told_the_option_and_the_run_resumes_with_it(study, tmp_path_factory):
    (prompt := tmp_path_factory.mktemp("elsewhere") / "prompt.txt").write_text("ok")
    (study.folder / "agent.sh").write_text(f"cat {prompt}")
    assert f"add: --allow-read {prompt}" in study.run("paid.toml", "--seeds", 1, status=1)
    study.run("paid.toml", "--seeds", 1, "--allow-read", prompt)
    assert [episode.success for episode in study.episodes().values()] == [1, 1]
    assert json.loads((study.out / "manifest.json").read_text())["config"]["allow_read"] == [str(prompt)]


@pytest.mark.slow
def test_a_script_that_runs_a_program_from_elsewhere_is_told_the_option(tmp_path, monkeypatch):
    for name, text in (("tools/my-tool", "#!/bin/sh\necho 42"), ("agent/agent.sh", "my-tool")):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "tools"), prepend=":")
    player = {"agent": "command", "command": shlex.join(["sh", str(tmp_path / "agent/agent.sh")])}
    assert run_episode(player).reason.endswith(f"--allow-read {tmp_path}/tools/my-tool")
    assert run_episode(player, allow_read=[str(tmp_path / "tools/my-tool")]).success == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("last_step", "status", "words"),
    [
        ("cat ELSEWHERE/prompt.txt", "error", "add: --allow-read ELSEWHERE/prompt.txt"),
        ("echo getaddrinfo EAI_AGAIN a.invalid >&2; false", "error", "add: --allow-host a.invalid"),
        ("cat ELSEWHERE/run/answers.txt", "done", "It ran in a sandbox"),
        ('touch "$0"', "done", "can write only to its working directory"),
    ],
)
def test_a_crash_for_lack_of_what_may_be_allowed_is_not_scored(tmp_path, last_step, status, words):
    for name in ("agent/agent.sh", "prompt.txt", "run/answers.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(
            f"echo 1 | bimode-browser python; {last_step}".replace("ELSEWHERE", str(tmp_path))
        )
    player = {"agent": "command", "command": f"sh {tmp_path}/agent/agent.sh"}
    episode = run_episode(player, out=tmp_path / "run")
    assert episode.status == status and words.replace("ELSEWHERE", str(tmp_path)) in episode.reason


def test_a_files_paths_start_at_its_folder_and_flags_add_to_them(tmp_path):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "study.toml").write_text('allow_read = "prompts"\nallow_host = ["a.test"]\nno_sandbox = true')
    experiment = read_experiment(
        tmp_path / "study.toml", {"allow_read": ["/usr"], "allow_host": ["b.test:81"]}
    )
    assert experiment.allow_read == (str(tmp_path / "prompts"), "/usr")
    assert (experiment.allow_host, experiment.no_sandbox) == (("a.test", "b.test:81"), True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"allow_read": ["/no/such/folder"]}, "--allow-read: there is no file or folder /no/such/folder"),
        ({"allow_read": ["~"]}, "--allow-read: the whole of .* is never shared"),
        ({"allow_host": ["*.example.com"]}, "--allow-host: .* no wildcard"),
        ({"allow_host": ["example.com:port"]}, "--allow-host: .* is not a host"),
        ({"allow_host": ["a b"]}, "--allow-host: .* is not a host"),
    ],
)
def test_an_option_that_cannot_work_is_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        read_experiment(None, flags)
