"""Suite files: what they can declare, and what their mistakes are told."""

import json
import re

import pytest

from bimode.tasks import FinalPage, Outcome, SetupError, SuiteError
from bimode.tasks.declared import TeardownWarning
from bimode.tasks.suites import load_suite

TOML = '''[defaults]
start_url = "http://localhost/"

[[tasks]]
name = "first"
prompt = """
promt = this line only looks like a key
"""
checks = [{ answer = "no" }]

[[tasks]]
name = "second"
prompt = "Say yes."

[[tasks.checks]]
answer_matches = "yes"
'''
YAML = """defaults:
  start_url: http://localhost/
tasks:
  - &first
    name: first
    prompt: |
      promt = this line only looks like a key
    checks:
      - answer: no
  - <<: *first
    name: second
"""


def load(folder, text, name="suite.toml"):
    (folder / name).write_text(text)
    return load_suite(str(folder / name))


def declare(folder, **keys):
    task = {"name": "t", "prompt": "Do it.", "start_url": "http://localhost/", "checks": [{"answer": "a"}]}
    return load(folder, json.dumps({"tasks": [task | keys]}), "suite.yaml")[0]


def test_toml_and_yaml_declare_the_same_task(tmp_path):
    assert load(tmp_path, TOML)[0].fingerprint() == load(tmp_path, YAML, "suite.yml")[0].fingerprint()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("s.toml", 'prompt = "Say', 'promt = "Say', ":13: tasks[2].promt: unknown key. Did you mean prompt?"),
        ("s.toml", 'prompt = "Say yes."', "", ":11: tasks[2].prompt: is missing"),
        ("s.toml", '= "yes"', '= "("', ":16: tasks[2].checks[1].answer_matches: not a regular expression"),
        ("s.toml", '"second"', '"first"', ":12: tasks[2].name: 'first' is used twice"),
        ("s.toml", '"second"', "“second”", ":12: not valid TOML"),
        ("s.toml", "[defaults]", '[defaults]\nfiles = "cv.pdf"', ":2: defaults.files[1]: there is no file"),
        ("s.toml", "http://", "", "must start with http://"),
        ("s.toml", '"no" }', '"no", url = "x" }', ":9: tasks[1].checks[1]: a check needs exactly one"),
        ("s.toml", TOML, "", ":1: tasks: is missing"),
        ("s.yaml", "answer:", "anser:", ":9: tasks[1].checks[1].anser: unknown key. Did you mean answer?"),
        ("s.yaml", "name: second", "name: a\n    name: b", ":12: not valid YAML: name is set twice"),
        ("s.yaml", "name: second", "name: ../up", ":11: tasks[2].name: '../up' must be"),
        ("s.yaml", YAML, "- a list", ":1: must be a table"),
    ],
)
def test_a_mistake_gets_file_line_place_and_cause(tmp_path, name, old, new, message):
    text = (TOML if name.endswith("toml") else YAML).replace(old, new)
    with pytest.raises(SuiteError, match=re.escape(name) + ".*" + re.escape(message)):
        load(tmp_path, text, name)


def shown(url="http://localhost/", text=""):
    return Outcome("", [FinalPage(url, text=text)])


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        ({"answer": "Sencha"}, Outcome("**sencha**."), Outcome("Sencha or Oolong")),
        ({"answer": "-5"}, Outcome("`-5`"), Outcome("5")),
        ({"answer_contains": "3 items"}, Outcome("It has 3  Items."), Outcome("It has 13 items.")),
        ({"answer_matches": r"^A-\d+$"}, Outcome("A-12"), Outcome("A-")),
        ({"number": 2431, "tolerance": 0.5}, Outcome("$2,431.40 a month"), Outcome("2431 or 2500")),
        ({"url": "/o/*?done=1"}, shown("http://x/o/7?done=1"), shown("http://x/o/7xdone=1")),
        ({"text": "Order received"}, shown(text="ORDER\nRECEIVED"), Outcome("Order received")),
        ({"command": 'grep -q paid "$BIMODE_TEXT_FILE"'}, shown(text="paid"), shown(text="due")),
    ],
)
def test_each_kind_of_check_tells_right_from_wrong(tmp_path, check, right, wrong):
    with declare(tmp_path, checks=[check]).setup(None) as instance:
        assert [instance.check(outcome)[0].passed for outcome in (right, wrong)] == [True, False]


def test_an_answer_reaches_a_command_as_data(tmp_path):
    answer = "$(touch ran) `touch ran`; '\" \0" + "x" * 300_000
    with declare(tmp_path, checks=[{"command": 'cp "$BIMODE_ANSWER_FILE" seen'}]).setup(None) as instance:
        instance.check(Outcome(answer))
    assert (tmp_path / "seen").read_text() == answer
    assert not (tmp_path / "ran").exists()


def test_a_rubric_is_left_to_the_judge(tmp_path):
    with declare(tmp_path, checks=[{"name": "tone", "rubric": "Polite."}]).setup(None) as instance:
        assert ([rubric.name for rubric in instance.rubrics], instance.check(Outcome(""))) == (["tone"], [])


def test_set_up_may_write_the_login_and_sees_the_seed(tmp_path):
    setup = ["echo '{\"cookies\": []}' > login.json", "echo $BIMODE_SEED > seed"]
    task = declare(
        tmp_path, seeded=True, prompt="Row {seed}.", setup=setup, login="login.json", teardown="rm seed"
    )
    with task.setup(7) as instance:
        assert instance.prompt == "Row 7.\n\nStart at http://localhost/"
        assert instance.storage_state == tmp_path / "login.json"
        assert (tmp_path / "seed").read_text() == "7\n"
    assert not (tmp_path / "seed").exists()


def test_a_password_goes_to_the_browser_for_one_origin_and_not_to_the_agent(tmp_path, monkeypatch):
    auth = {"username": "ada", "password_env": "SITE_PASSWORD"}
    task = declare(tmp_path, start_url="https://localhost:443/a", basic_auth=auth, ignore_https_errors=True)
    with pytest.raises(SetupError, match="Export SITE_PASSWORD"), task.setup(None):
        pass
    monkeypatch.setenv("SITE_PASSWORD", "s3cret")
    with task.setup(None) as instance:
        login = {"username": "ada", "password": "s3cret", "origin": "https://localhost"}
        assert instance.browser_options == {"ignore_https_errors": True, "http_credentials": login}
        assert not instance.secrets


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"setup": "echo bad pin $PIN; exit 3"}, r"status 3\. bad pin \$PIN$"),
        ({"setup": "sleep 60", "command_timeout": 2}, "ran for over 2 s"),
        ({"setup": "./missing.sh"}, "could not be run"),
        ({"login": "missing.json"}, "saved login .* cannot be read"),
    ],
)
def test_a_failed_set_up_says_why_without_secrets_and_is_torn_down(tmp_path, monkeypatch, keys, cause):
    monkeypatch.setenv("PIN", "9911")
    task = declare(tmp_path, secrets="PIN", teardown="touch cleaned", **keys)
    with pytest.raises(SetupError, match=cause), task.setup(None):
        pass
    assert (tmp_path / "cleaned").exists()


def test_secrets_come_from_the_environment_and_only_their_names_are_in_the_prompt(tmp_path, monkeypatch):
    task = declare(tmp_path, secrets=["SHOP_PIN"])
    with pytest.raises(SetupError, match="Export SHOP_PIN"), task.setup(None):
        pass
    monkeypatch.setenv("SHOP_PIN", "9911")
    with task.setup(None) as instance:
        assert instance.secrets == {"SHOP_PIN": "9911"}
        assert "SHOP_PIN" in instance.prompt
        assert "9911" not in instance.prompt


def test_a_failed_tear_down_warns_and_the_rest_still_runs(tmp_path):
    task = declare(tmp_path, teardown=["false", "touch cleaned"])
    with pytest.warns(TeardownWarning, match="status 1"), task.setup(None):
        pass
    assert (tmp_path / "cleaned").exists()


def test_a_right_answer_about_a_served_site_fails_without_a_visit(tmp_path):
    with declare(tmp_path, serve=".", start_url="/").setup(None) as instance:
        assert [check.name for check in instance.check(Outcome("a")) if not check.passed] == ["visited-site"]


def test_a_pattern_that_would_take_for_ever_is_stopped_and_named(tmp_path, monkeypatch):
    monkeypatch.setattr("bimode.tasks.declared.checks.PATTERN_S", 0.1)
    task = declare(tmp_path, checks=[{"answer_matches": r"^(\w+\s?)+$"}])
    with task.setup(None) as instance, pytest.raises(SetupError, match=r"pattern .* Simplify it"):
        instance.check(Outcome("The order was refunded in full to the customer on the first of the month."))
