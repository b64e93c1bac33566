"""Regressions that are planted in an agent, and played against a scripted model, are named by their cause."""

import json
import sys

import pytest

from tests.harness import fakes
from tests.harness.agents.model_server import ModelServer
from tests.harness.report.test_commands import bimode
from tests.harness.scheduler.test_gate import ASKED, EXAMPLES, SUITE

pytestmark = pytest.mark.slow

EXPERIMENT = """
suite = "suite/suite.toml"
seeds = "1-6"
agent = "command"
model = "scripted"
base_url = "{url}"
prices.scripted = {{ input = 3, cache_read = 0.3, output = 15 }}
arms.base = {{ parent = "heredoc", command = "{python} agent/base.py" }}
arms.new = {{ parent = "heredoc", command = "{python} agent/new.py" }}
"""


def policy(conversation):
    codes = ["print('a row of the table ' * 20)", "print(2)"]
    if "Print more" in conversation.brief:
        codes[0] = codes[0].replace("20", "600")
    if "Check twice" in conversation.brief:
        codes += ["print(len('checked again'))"] * 3
    if len(conversation.outputs) == len(codes):
        return "ok"
    return [("shell", {"command": f"bimode-browser python <<'EOF'\n{codes[len(conversation.outputs)]}\nEOF"})]


@pytest.mark.parametrize(
    ("prompt", "cause", "outcome", "shown"),
    [
        ("' Take care.' * 500", "first-request", "regression", "system prompt"),
        ("' Check twice.'", "requests", "regression", "    print(len('checked again'))"),
        ("' Print more.'", "tool-output", "regression", "More waste. Printed over 2,000 tokens"),
        ("' It is noon.'", "cache-misses", "pass", "held 0% of its input"),
    ],
    ids=["a longer prompt", "extra rounds", "larger outputs", "a lost cache"],
)
def test_gate_md_names_the_cause(tmp_path, monkeypatch, prompt, cause, outcome, shown):
    fakes.fake_the_browser(monkeypatch)
    fakes.play_on_threads(monkeypatch)
    fakes.skip_figures(monkeypatch)
    agent = (EXAMPLES / "agent" / "agent.py").read_text()
    files = {"suite/suite.toml": SUITE, "agent/base.py": agent}
    files["agent/new.py"] = agent.replace(ASKED, f"{ASKED} + {prompt}")
    with ModelServer(policy) as server:
        server.caches = lambda conversation: "It is noon" not in conversation.brief
        files["gate.toml"] = EXPERIMENT.format(url=server.url, python=sys.executable)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        arms = "--base-arm", "base", "--new-arm", "new"
        printed = bimode("gate", tmp_path / "gate.toml", *arms, "--jobs", 2, "--out", tmp_path / "run").output
    text = (tmp_path / "run" / "gate.md").read_text()
    assert text.startswith(f"## bimode gate: {outcome}") and shown in text
    assert "(report.html#left=say_s" in text and ".json" not in text
    for place in (text, printed, (tmp_path / "run" / "report.html").read_text()):
        assert f"the largest cause is {cause} " in place
    causes = json.loads((tmp_path / "run" / "summary.json").read_text())["causes"]
    for measure in ("tokens", "cost_usd") if outcome == "regression" else ("cost_usd",):
        sizes = {each["cause"]: each[measure] for each in causes}
        assert abs(sizes["unexplained"]) < 0.1 * sum(sizes.values())
