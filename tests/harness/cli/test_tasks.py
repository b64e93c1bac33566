"""`bimode tasks` lists, opens and checks suites."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from urllib.request import urlopen

import pexpect
import pytest

BIMODE = str(Path(sys.executable).with_name("bimode"))
EXAMPLE = str(Path(__file__).parents[3] / "examples" / "shop" / "suite.yaml")


def bimode_tasks(*arguments):
    return subprocess.run([BIMODE, "tasks", *arguments], capture_output=True, text=True)


def test_with_no_suite_it_lists_the_suites_and_the_default_tasks():
    listed = {line.split()[0] for line in bimode_tasks().stdout.splitlines() if line.startswith("  ")}
    assert {"core", "stateful", "miniwob", "live", "timeline"} <= listed


def test_json_is_a_list_with_one_object_a_task():
    tasks = json.loads(bimode_tasks("stateful", "--json").stdout)
    assert [(task["name"], task["seeded"]) for task in tasks] == [("ledger", True), ("incident", True)]


def test_a_suite_that_does_not_load_is_wrong_usage(tmp_path):
    result = bimode_tasks(str(tmp_path / "gone.toml"))
    assert result.returncode == 2
    assert "gone.toml: cannot be read" in result.stderr


def test_open_serves_the_site_and_its_files_until_interrupted():
    arguments = ["tasks", EXAMPLE, "--open", "upload-order"]
    child = pexpect.spawn(BIMODE, arguments, env=os.environ | {"BROWSER": "echo browser %s"}, timeout=90)
    child.expect(rb"File: (\S+)\r\n")
    assert Path(child.match[1].decode()).read_text().startswith("Sencha")
    child.expect(rb"browser (\S+)\r\n")
    with urlopen(child.match[1].decode()) as response:
        assert b"Example tea shop" in response.read()
    child.sendintr()
    child.expect(pexpect.EOF)
    assert child.wait() == 0


@pytest.mark.slow
def test_the_example_suite_passes_its_check():
    result = bimode_tasks(EXAMPLE, "--check")
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("ok    solution") == 2


@pytest.mark.slow
def test_check_names_what_is_wrong_with_each_task(tmp_path):
    (tmp_path / "index.html").write_text("<body><script>document.write('Hello ' + document.cookie)</script>")
    cookie = {"name": "user", "value": "ann", "domain": "127.0.0.1", "path": "/"}
    (tmp_path / "login.json").write_text(json.dumps({"cookies": [cookie], "origins": []}))
    faults = {
        "set-up": {"setup": "false"},
        "start-url": {"start_url": "/gone.html"},
        # This text shows only if the login has reached the browser.
        "checks": {"login": "login.json", "checks": [{"text": "Hello user=ann"}]},
        "solution": {"solution": "print('wrong')"},
        "tear-down": {"teardown": "false"},
    }
    defaults = {"serve": ".", "start_url": "/", "prompt": "Do it.", "checks": [{"answer": "right"}]}
    suite = {"defaults": defaults, "tasks": [{"name": name, **keys} for name, keys in faults.items()]}
    (tmp_path / "suite.yaml").write_text(json.dumps(suite))
    result = bimode_tasks(str(tmp_path / "suite.yaml"), "--check", "--json")
    failed = {
        report["name"]: [result["name"] for result in report["findings"] if not result["passed"]]
        for report in json.loads(result.stdout)
    }
    assert failed == {name: [name] for name in faults}
    assert result.returncode == 1


@pytest.mark.slow
def test_check_shows_the_page_of_a_failed_solution_and_warns_of_an_application_that_shares_its_data(tmp_path):
    (tmp_path / "index.html").write_text("<h1>Please accept our cookies</h1>")
    serve = "exec python -m http.server --bind 127.0.0.1 $BIMODE_PORT"
    visit = "await page.goto(given['start_url'] + '?at=here')"
    tasks = [
        {"name": "raises", "solution": [visit, "1 / 0"], "app": {"start": serve}},
        {"name": "wrong", "solution": [visit, "print(1)"], "app": {"start": f"date > shop.db; {serve}"}},
    ]
    defaults = {"start_url": "/", "prompt": "Do it.", "checks": [{"answer": "right"}]}
    (tmp_path / "suite.yaml").write_text(json.dumps({"defaults": defaults, "tasks": tasks}))
    result = bimode_tasks(str(tmp_path / "suite.yaml"), "--check")
    assert (
        result.stdout.count("It ended at http://127.0.0.1:<port>/?at=here\n")
        == result.stdout.count("Please accept our cookies")
        == 2
    )
    assert result.stderr.count("warning") == 1 and f"wrong wrote {tmp_path}/shop.db" in result.stderr


def test_the_version_is_the_packages():
    said = subprocess.run([BIMODE, "--version"], capture_output=True, text=True, check=True).stdout
    assert said == f"bimode {version('bimode')}\n"


def test_escape_codes_in_a_suite_are_shown_as_text(tmp_path):
    task = {"name": "t", "description": "\x1b[2Jgone", "prompt": "p", "start_url": "http://localhost/"}
    for key, status in (("checks", 0), ("\x1b[2J", 2)):
        (tmp_path / "suite.yaml").write_text(json.dumps({"tasks": [task | {key: [{"answer": "a"}]}]}))
        result = bimode_tasks(str(tmp_path / "suite.yaml"))
        said = result.stdout + result.stderr
        assert result.returncode == status and "\x1b" not in said and "\\x1b[2J" in said
