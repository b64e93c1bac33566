"""One command a step."""

import re
import subprocess
import sys

import pytest

from bimode.modes.commands.grammar import COMMANDS, parse
from bimode.modes.options import WrongUsage
from bimode.modes.registry import MODES
from tests.modes.driving import browser

FORM = """<title>Form</title><h1>Example Domain</h1><label>Note <textarea></textarea></label>
<label><input type=checkbox checked> Gift</label><ul><li id=a>One<li id=b>Two<br>more</ul>
<button ondblclick="this.innerText = confirm('Sure?')" onmouseover="document.title = 'Over'">Buy</button>
<a href="data:text/plain,bill" download>Bill</a><div style="height: 5000px"></div>"""


@pytest.fixture
def do(env, serve, tmp_path):
    def run(*words, status=0):
        result = browser(env, *words, cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return (result.stderr if status else result.stdout).removesuffix("\n")

    url = serve(FORM)
    assert run("open", url) == f"{url} Form"
    return run


def test_the_articles_three_commands_read_a_heading(do):
    assert do("find", "--role", "heading") == "1 found\n0: Example Domain"
    assert do("read", "--role", "heading") == "Example Domain"


def test_arguments_stay_data(do):
    for text in ["'); print(1) #\n\"\\ {x} $HOME `id` 日本語", "--help", ""]:
        do("fill", "--label", "Note", "--", text)
        assert do("read", "--label=Note") == text


def test_elements_are_chosen_by_ref_or_by_flags(do):
    ref = re.search(r'checkbox "Gift" \[(\w+)\]', do("snapshot"))[1]
    do("uncheck", ref)
    assert "[checked]" not in do("snapshot", ref)
    assert do("read", "--css", "li", "--all") == "One\nTwo | more"
    assert do("read", "--role", "listitem", "--nth", "-1", "--attribute", "id") == "b"
    assert do("read", "--css", "li", "--no-text", "Two") == "One"
    ambiguous = do("click", "--css", "li", status=1)
    assert "--nth" in ambiguous and "Traceback" not in ambiguous
    do("reload")
    assert "is stale" in do("click", ref, status=1)


def test_keys_dialogs_files_and_tabs(do, serve, tmp_path):
    do("hover", "--text", "Buy")
    assert do("url").endswith(" Over")
    do("press", "--label", "Note", "a")
    do("press", "b")
    assert do("read", "--label", "Note") == "ab"
    do("dialogs", "accept")
    do("click", "--role", "button", "--double")
    assert do("read", "--role", "button") == "true"
    do("click", "--text", "Bill", "--download", "bill.txt")
    do("screenshot", "page.png")
    assert (tmp_path / "bill.txt").read_text() == "bill"
    assert (tmp_path / "page.png").read_bytes().startswith(b"\x89PNG")
    do("open", serve("<title>Other</title>", "other.html"))
    assert do("switch", "1").endswith(" Over")
    do("close", "2")
    assert re.fullmatch(r"1 \S+ Over \(current\)", do("tabs"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("open", "URL is missing"),
        ("click", "Name an element"),
        ("click Buy", "'Buy' is not a ref"),
        ("fill e1", "TEXT is missing"),
        ("fill e1 two words", "Quote a text"),
        ("click --role a --text b", "not both"),
        ("click --name Buy", "goes with --role"),
        ("click --role", "needs a value"),
        ("click e1 --nth x", "whole number"),
        ("click --css a --css b", "given twice"),
        ("read --all=no", "Unexpected"),
        ("tabs --role a", "Unexpected"),
        ("clik e1", "no command 'clik'"),
    ],
)
def test_wrong_usage_names_its_cause(line, cause):
    command, *words = line.split()
    with pytest.raises(WrongUsage, match=cause):
        parse(command, words)


def test_the_brief_teaches_every_command_and_flag():
    brief = MODES["commands"].brief("")
    for command, form in COMMANDS.items():
        assert f"`{command}" in brief
        assert all(flag in brief for flag in re.findall(r"--[a-z]+", form))


def test_a_command_imports_no_more_libraries_than_a_heredoc():
    code = (
        "import sys, bimode.modes.main, bimode.modes.heredoc; before = set(sys.modules); "
        "import bimode.modes.commands; print(*set(sys.modules) - before)"
    )
    added = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stdout.split()
    assert sorted(added) == ["bimode.modes.commands", "bimode.modes.commands.grammar"]
