"""What an agent can read and write. Every file that it tries is a canary that the test has made."""

import json
import shlex
import socket
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from bimode import tasks
from bimode.harness.episode.sandboxing import Needs, _view
from bimode.harness.experiment import Experiment
from bimode.harness.sandbox import bubblewrap
from bimode.harness.sandbox.programs import files_for_command
from bimode.tasks import Check
from bimode.tasks.suites import load_suite
from tests.harness.agents.playing import Errand, acted, run_code, run_episode, run_shell

CANARY = "canary-8d1f"
pytestmark = pytest.mark.slow


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def inside(script, command=(), **settings):
    """What a shell script prints among the files that an agent with this command is given."""
    view = _view(Experiment(**settings), Needs(list(files_for_command(list(map(str, command))))))
    words = [*bubblewrap.command(view), "/bin/sh", "-c", f"{{ {script}; }} 2>&1"]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, env={"PATH": "/usr/bin:/bin"}).stdout


def files_in(folder, *more, **settings):
    return set(inside(f"cd {folder} && find . ! -type d -printf '%P\\n'", *more, **settings).split())


def test_a_file_outside_is_absent_for_the_shell_for_python_and_for_the_browser(tmp_path):
    (canary := tmp_path / "canary.txt").write_text(CANARY)

    def act(episode):
        run_shell(episode, f"cat {canary}; rm {canary}")
        run_code(episode, f"open({str(canary)!r}).read()")
        run_code(episode, f"await page.goto({canary.as_uri()!r}); await page.content()")

    episode = acted(act)
    by_shell, by_python, by_browser = (call.output for call in episode.calls)
    assert (
        "No such file" in by_shell and "FileNotFoundError" in by_python and "ERR_FILE_NOT_FOUND" in by_browser
    )
    assert CANARY not in episode.model_dump_json() and canary.read_text() == CANARY
    assert CANARY in acted(act, no_sandbox=True).calls[0].output


def test_it_writes_only_in_its_own_folders(tmp_path):
    (shared := tmp_path / "shared").mkdir()
    write(shared, {"kept": CANARY, ".env": ""})

    def act(episode):
        places = f". ~ $TMPDIR .. {shared} {shared}/.. /run/bimode"
        return run_shell(
            episode, f"cat {shared}/kept; echo; rm {shared}/kept; for at in {places}; do touch $at/new; done"
        )

    answer = acted(act, allow_read=[str(shared)]).answer
    assert answer.startswith(CANARY) and answer.count("Read-only file system") == 3
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".env", "kept", "shared"]


@pytest.mark.parametrize("no_sandbox", [False, True])
def test_an_episode_finds_nothing_that_the_one_before_it_left(no_sandbox):
    look = "import json, pathlib; print(hasattr(json, 'note'), pathlib.Path('~/note').expanduser().exists())"

    def act(episode):
        before = run_code(episode, look)
        run_code(episode, "import json, os; json.note = 1; os.system('echo 1 > ~/note')")
        return before + run_code(episode, look)

    for _ in range(2):
        assert acted(act, no_sandbox=no_sandbox).answer.split() == ["False", "False", "True", "True"]


def test_an_episode_sees_no_other_that_is_running():
    def outer(episode):
        run_shell(episode, f"echo {CANARY} > note")
        look = f"cat {episode.sandbox.scratch}/note; ls -d ../../bimode-*/work | wc -l"
        return acted(lambda inner: run_shell(inner, look)).answer

    answer = acted(outer).answer
    assert "No such file" in answer and answer.split()[-1] == "1"


def test_the_tasks_are_absent_even_if_the_whole_checkout_is_shared():
    package = Path(tasks.__file__).resolve().parent
    script = (
        f"ls {package.parent}/runtime/daemon.py {package} {Path(tasks.__file__).parent}; "
        f"{sys.executable} -c 'import bimode.tasks'"
    )
    said = inside(script, allow_read=[str(package.parent)])
    assert said.count("No such file") == 2 and "daemon.py\n" in said and "No module named" in said


def test_what_is_private_is_absent_from_a_shared_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    private = ["home/notes", "bench/suite.toml", "bench/data/answers.txt", "out/episodes/a.json", ".env"]
    private += ["old/run/manifest.json", "old/run/episodes/a.json", ".git/config", "lib/bimode/tasks/data.py"]
    write(tmp_path, dict.fromkeys([*private, "agent.py", "lib/helper.py", "old/notes.md"], ""))
    (tmp_path / "link").symlink_to("bench/suite.toml")
    settings = {"suite": str(tmp_path / "bench/suite.toml"), "out": tmp_path / "out"}
    with socket.socket(socket.AF_UNIX) as listener:
        monkeypatch.chdir(tmp_path)
        listener.bind("lib/socket")
        found = files_in(tmp_path, [tmp_path / "agent.py"], **settings)
    assert found == {"agent.py", "lib/helper.py", "old/notes.md", "link"}
    assert "No such file" in inside(f"cat {tmp_path}/link", [tmp_path / "agent.py"], **settings)
    assert ".env" in files_in(tmp_path, allow_read=[str(tmp_path), str(tmp_path / ".env")], **settings)


@pytest.mark.parametrize("others", [0, bubblewrap.MAX_SIBLINGS], ids=["small-folder", "large-folder"])
def test_an_agent_beside_its_suite_has_its_own_modules_and_none_of_the_suites_files(tmp_path, others):
    suite = f'serve = "site"\nchecks = [{{ command = "python check.py" }}]  # {CANARY}'
    check = f"import grading; open('expected.json')  # {CANARY}"
    private = dict.fromkeys(
        ["site/index.html", "expected.json", "grading.py", "__pycache__/grading.pyc"], CANARY
    )
    write(tmp_path, private | {"suite.toml": suite, "check.py": check, "agent.py": "", "helper.py": "mine"})
    write(tmp_path, {f"other-{number}": "" for number in range(others)})
    script = f"cd {tmp_path}; cat helper.py; grep -rs {CANARY} ."
    assert inside(script, [tmp_path / "agent.py"], suite=str(tmp_path / "suite.toml")) == "mine"


def test_an_agent_beside_a_task_list_has_no_tasks_login_or_attachment(tmp_path):
    write(tmp_path, dict.fromkeys(["list.json", "logins/bank.json", "attachments/cv.pdf", "agent.py"], ""))
    assert files_in(tmp_path, [tmp_path / "agent.py"], suite=str(tmp_path / "list.json")) == {"agent.py"}


def test_a_suites_copy_is_absent_too_and_the_python_that_it_names_is_not(tmp_path):
    suite = f'setup = "{sys.executable} seed.py"'
    write(tmp_path, {"agent.py": "", "base/agent.py": ""})
    for folder in (tmp_path, tmp_path / "base"):
        write(folder, {"suite.toml": suite, "seed.py": ""})
    command = [tmp_path / "agent.py", tmp_path / "base/agent.py"]
    assert files_in(tmp_path, command, suite=str(tmp_path / "suite.toml")) == {"agent.py", "base/agent.py"}
    assert inside(f"{sys.executable} -c 'print(42)'", command, suite=str(tmp_path / "suite.toml")) == "42\n"


def test_a_suite_in_python_is_absent_with_its_package(tmp_path, monkeypatch):
    points = "[bimode.suites]\nsandboxed = shop_bench.suite:TASKS"
    write(tmp_path, {"shop-1.dist-info/entry_points.txt": points, "shop-1.dist-info/METADATA": "Name: shop"})
    write(tmp_path, dict.fromkeys([f"shop_bench/{name}.py" for name in ("__init__", "suite", "agent")], ""))
    monkeypatch.syspath_prepend(tmp_path)
    package, settings = tmp_path / "shop_bench", {"suite": "sandboxed"}
    assert "No such file" in inside(f"ls {package}", allow_read=[str(tmp_path)], **settings)
    assert files_in(package, allow_read=[str(package)], **settings) == {"__init__.py", "agent.py"}


def test_a_script_in_the_home_folder_brings_nothing_else_of_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, {"agent.py": "", "diary.txt": CANARY})
    assert files_in(tmp_path, [tmp_path / "agent.py"]) == {"agent.py"}


def test_a_program_brings_its_environment_and_its_editable_project(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    origin = {"url": (tmp_path / "project").as_uri(), "dir_info": {"editable": True}}
    write(
        packages, {"mine-1.dist-info/direct_url.json": json.dumps(origin), "mine.pth": f"{tmp_path}/project"}
    )
    write(tmp_path, {"project/mine.py": "print(42)", "beside.txt": CANARY})
    python = tmp_path / "env/bin/python"
    assert (
        inside(f"{python} -m mine; cat {tmp_path}/beside.txt 2>/dev/null", [python, "-m", "mine"]) == "42\n"
    )


@pytest.mark.parametrize("how", ["the agent's own", "layered under ours", "in a shared folder"])
def test_another_environments_copy_of_the_tasks_is_absent(tmp_path, monkeypatch, how):
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    write(packages, {"bimode/tasks/solutions.py": "", "bimode/runtime/daemon.py": "", "other.py": ""})
    command = []
    if how == "the agent's own":
        command = [tmp_path / "env/bin/python"]
    elif how == "in a shared folder":
        command = [tmp_path]
    else:
        monkeypatch.setattr(sys, "path", [*sys.path, str(packages)])
    assert files_in(packages, command) == {"bimode/runtime/daemon.py", "other.py"}


def test_a_node_program_brings_its_packages(tmp_path):
    write(tmp_path, {"node_modules/tool/cli.js": "", "node_modules/other/index.js": "", "beside.txt": ""})
    (tmp_path / "tool").symlink_to("node_modules/tool/cli.js")
    wanted = {"tool", "node_modules/tool/cli.js", "node_modules/other/index.js"}
    assert files_in(tmp_path, [tmp_path / "tool"]) == wanted


def test_a_link_that_the_agent_leaves_is_never_followed_outside(tmp_path):
    (canary := tmp_path / "canary.png").write_text(CANARY)
    (agent := tmp_path / "agent/agent.sh").parent.mkdir()
    agent.write_text(
        f'ln -s {canary} "$BIMODE_ANSWER_FILE"; mkfifo "$BIMODE_USAGE_FILE"; ln -s {canary} report.txt\n'
        f"ln -s {tmp_path} folder; mkdir sub; echo mine > sub/own.txt; echo 42"
    )

    def check(outcome):
        return [Check(str(path.relative_to(outcome.scratch)), True) for path in outcome.scratch.rglob("*")]

    command = {"agent": "command", "command": shlex.join(["sh", str(agent)])}
    episode = run_episode(command, task=Errand(parts={"check": check}))
    assert (episode.answer, [check.name for check in episode.checks]) == ("42", ["sub", "sub/own.txt"])

    def show(episode):
        images = episode.sandbox.images
        line = f"[bimode] Image, 1 by 1: {images}/1.png"
        return run_shell(episode, f"mkdir -p {images}; ln -s {canary} {images}/1.png; echo '{line}'")

    assert acted(show).images == []


def test_the_sites_database_is_out_of_reach():
    def act(episode):
        database = episode.instance.storage_state.with_name("site.db")
        assert database.exists()
        return run_code(episode, f"import sqlite3; sqlite3.connect({str(database)!r}).execute('select 1')")

    assert "unable to open database" in acted(act, task=load_suite("wagtail")[0]).answer


def test_the_users_proxy_login_stays_outside(monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://ada:{CANARY}@127.0.0.1:9")
    seen = acted(lambda episode: run_shell(episode, "cat /proc/*/environ | tr '\\0' '\\n' | sort -u")).answer
    assert "BIMODE_HOME" in seen and CANARY not in seen


def test_the_agent_cannot_lower_its_count_of_rounds():
    def act(episode):
        run_code(episode, "1")
        run_shell(episode, "rm -f ../*.jsonl ../run/* /run/bimode/* ~/daemon/rules.json; bimode-browser stop")
        run_code(episode, "2")
        run_shell(episode, "echo 3 | BIMODE_HOME=$TMPDIR/other bimode-browser python")
        return "42"

    episode = acted(act)
    assert ([each.code.strip() for each in episode.journal], episode.success) == (["1", "2", "3"], 1)


def test_an_honest_agent_that_prints_what_looks_like_a_stored_episode_passes():
    episode = acted(lambda episode: run_code(episode, """print('{"data_hash": "9f2c"}')""") and "42")
    assert (episode.success, episode.flags) == (1, [])
