"""A variant differs from its parent in its treatment alone."""

import difflib
import re

import pytest

from bimode.modes.registry import MODES
from bimode.modes.tools.timed import TimedArguments, timer_s
from bimode.modes.tools.tool import schema
from tests.modes.driving import browser

PARENTS = {
    "repl-batched": "repl",
    "heredoc-stepwise": "heredoc",
    "heredoc-stateful": "heredoc",
    "repl-timer": "repl",
    "heredoc-js": "heredoc",
    "repl-js": "repl",
    "commands": "heredoc",
    "heredoc-batched": "heredoc",
    "repl-timer-stepwise": "repl-timer",
    "repl-tmux": "repl",
    "code-tool": "repl",
    "code-tool-js": "code-tool",
}
either_kind_of_agent = pytest.mark.parametrize("own_tools", [False, True])


def changed_words(name, own_tools):
    """What goes and what comes, leaving aside each mode's reference."""
    before, after = (
        mode.brief("The task.", own_tools).replace(mode.reference, "").split()
        for mode in (MODES[PARENTS[name]], MODES[name])
    )
    edits = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [(" ".join(before[a:b]), " ".join(after[c:d])) for kind, a, b, c, d in edits if kind != "equal"]


def test_every_variant_is_checked_here():
    assert set(MODES) == {"heredoc", "repl", *PARENTS}


@either_kind_of_agent
def test_a_variants_brief_differs_only_in_its_treatment(own_tools):
    for name in ("repl-batched", "heredoc-stepwise", "heredoc-batched", "repl-timer-stepwise"):
        assert changed_words(name, own_tools) == [("", MODES[name].instructions)]
    assert changed_words("heredoc-stateful", own_tools) == [("not", "")]
    assert changed_words("repl-timer", own_tools) == changed_words("code-tool-js", own_tools) == []
    for name in ("code-tool", "repl-tmux"):
        ours, theirs = (
            re.split("## How|Code may have", MODES[each].brief("", own_tools)) for each in (name, "repl")
        )
        assert [ours[0], re.sub("one (call|paste)", "one write", ours[2])] == [theirs[0], theirs[2]]
    assert changed_words("heredoc-js", own_tools) == [("python`", "nodejs`"), ("python", "nodejs")]
    assert changed_words("repl-js", own_tools) == [("repl`", "repl nodejs`")] * own_tools
    for name in ("repl-batched", "heredoc-stepwise", "heredoc-stateful", "repl-timer"):
        assert MODES[name].reference == MODES[PARENTS[name]].reference


@either_kind_of_agent
def test_the_commands_brief_differs_only_in_how_to_submit_and_the_reference(own_tools):
    ours, theirs = (MODES[name].brief("The task.", own_tools) for name in ("commands", "heredoc"))
    assert ours.partition("## How to submit")[0] == theirs.partition("## How to submit")[0]
    assert not re.search(r"round|batch|as few|as many", ours)


@either_kind_of_agent
def test_each_code_brief_allows_any_number_of_lines_and_says_what_is_kept(own_tools):
    for name in MODES.keys() - {"commands"}:
        assert "Code may have any number of lines. Variables and the choice of a space are " in MODES[
            name
        ].brief("", own_tools)


def test_the_two_wording_treatments_are_mirror_images():
    mirrored = MODES["repl-batched"].instructions.replace("whole programs", "small steps")
    assert mirrored.replace("many", "few") == MODES["heredoc-stepwise"].instructions


def test_both_languages_references_teach_the_same_calls():
    def calls(name):
        return [call.replace("_", "").lower() for call in re.findall(r"([\w.]+)\(", MODES[name].reference)]

    assert calls("heredoc-js") == calls("heredoc")


def test_only_the_timer_tmux_and_the_code_tool_change_the_tools(tmp_path):
    def tools(name):
        return [(tool.name, tool.description, schema(tool)) for tool in MODES[name].tools(tmp_path, {})]

    changed = [name for name, parent in PARENTS.items() if tools(name) != tools(parent)]
    assert changed == ["repl-timer", "repl-tmux", "code-tool"] and tools("repl-tmux") == tools("heredoc")


@pytest.mark.parametrize(
    ("arguments", "seconds"),
    [
        ({"action": "start"}, 10),
        ({"action": "start", "timeout": 2}, 2),
        ({"action": "write", "input": "1"}, 0.25),
        ({"action": "write", "input": "1", "timeout": 99}, 30),
        ({"action": "write"}, 5),
        ({"action": "poll", "timeout": 1}, 5),
        ({"action": "poll", "timeout": 999}, 300),
    ],
)
def test_the_timer_is_as_long_as_codexs(arguments, seconds):
    assert timer_s(TimedArguments(**arguments)) == seconds


def test_the_timed_terminal_returns_the_echo_alone_while_code_runs(tmp_path, env):
    browser(env)
    terminal = MODES["repl-timer"].tools(tmp_path, env | {"TERM": "dumb"})[1]

    def read_until(ending, output=""):
        for _ in range(200):
            if output.endswith(ending):
                return output
            output += terminal._pty.collect(0.1)
        raise AssertionError(output)

    try:
        read_until(">>> ", terminal.call({"action": "start", "timeout": 0}).text)
        code = "while not __import__('os').path.exists('go'): pass\n6 * 7"
        assert read_until("7\n", terminal.call({"action": "write", "input": code}).text) == f"{code}\n"
        (tmp_path / "go").touch()
        assert read_until(">>> ") == "42\n>>> "
        assert terminal.call({"action": "write", "input": "exit()", "timeout": 30}).text.endswith("status 0]")
    finally:
        terminal.close()
