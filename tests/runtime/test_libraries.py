"""On other people's widgets: read the state from a snapshot, change it by ref, and ask the library's API."""

import functools
import http.server
import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from tests.conftest import Quiet
from tests.modes.driving import browser
from tests.runtime.stage import REF, ref, without_refs

SOURCES = Path(__file__).with_name("widgets")
PAGE = """<!doctype html><meta charset=utf-8><link rel=stylesheet href={0}.css>
<div id=root></div><script src={0}.js></script>"""
CODE = "def f(x):\n    if x:\n\n        return [(1, '2')]\n"
LONG_CODE = "".join(f"if a{n}:\n    b = {n}\n" for n in range(400))


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    if not (esbuild := shutil.which("esbuild")):
        pytest.skip("`make test` installs the libraries, with npm")
    folder = tmp_path_factory.mktemp("widgets")
    options = "--bundle --jsx=automatic --loader:.ttf=dataurl --log-level=error".split()
    packages = {"NODE_PATH": str(Path(esbuild).parents[1])}
    subprocess.run(
        [esbuild, *SOURCES.iterdir(), *options, f"--outdir={folder}"], env=os.environ | packages, check=True
    )
    for source in SOURCES.iterdir():
        (folder / f"{source.stem}.css").touch()
        (folder / f"{source.stem}.html").write_text(PAGE.format(source.stem))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


class Library:
    """A library's page. `way` is the language in which its refs are acted on."""

    def __init__(self, stage, origin, name, way):
        self._stage, self._way = stage, way
        stage.run(f"await page.goto('{origin}/{name}.html')\nawait page.settle()")

    def snapshot(self):
        return self._stage.run("await page.snapshot()")

    def api(self, expression):
        return json.loads(
            self._stage.run(f"import json\nprint(json.dumps(await page.evaluate({expression!r})))")
        )

    def attempt(self, verb, target, *values):
        if self._way == "commands":
            words = ["click", "--double"] if verb == "dblclick" else [verb]
            return browser(self._stage.env, *words, target, "--", *values)
        arguments = json.dumps(values if verb in ("select", "upload") else values[0]) if values else ""
        method = {"select": "select_option", "upload": "set_input_files"}.get(verb, verb)
        call = f"get_by_ref('{target}').{method}"
        if self._way == "nodejs":
            call = re.sub(r"_(.)", lambda found: found[1].upper(), call)
        return self._stage.attempt(f"await page.{call}({arguments})", self._way)

    def do(self, verb, target, *values):
        """Returns the next snapshot."""
        result = self.attempt(verb, target, *values)
        assert result.returncode == 0, result.stderr
        return self.snapshot()


@pytest.fixture
def load(stage, origin):
    return lambda name, way="python": Library(stage, origin, name, way)


def rows(snapshot):
    """The text of each cell in the rows of the stock."""
    lines = re.findall(r"^ *row.*?: (Item .*)", snapshot, re.MULTILINE)
    return [[re.sub(REF, "", cell).strip() for cell in line.split(" | ")] for line in lines]


def heading(snapshot):
    """That of the prices, which is the second."""
    return re.search("Name.*Price.*Note", snapshot)[0].split(" | ")[1]


def value(snapshot, control):
    text = re.search(rf"{control}.*?{REF}[^:\n]*(?:: (.*))?", snapshot)[2] or ""
    return json.loads(text) if text.startswith('"') else text


GRIDS = {
    "ag-grid": "Array.from({ length: 300 }, (_, n) => grid.getDisplayedRowAtIndex(n).data)",
    "tabulator": "grid.getData('active')",
}


@pytest.mark.parametrize("name", GRIDS)
def test_a_grid_is_read_in_the_order_of_its_sort_and_a_cell_is_edited(load, stage, name):
    grid = load(name)

    def in_api():
        return [[item["name"], str(item["price"]), item["note"]] for item in grid.api(GRIDS[name])]

    snapshot = grid.snapshot()
    assert len(rows(snapshot)) > 8 and rows(snapshot) == in_api()[: len(rows(snapshot))]
    snapshot = grid.do("click", re.search(REF, heading(snapshot))[1])
    assert [row[1] for row in in_api()[:3]] == ["0", "1", "2"]
    assert len(rows(snapshot)) > 8 and rows(snapshot) == in_api()[: len(rows(snapshot))]
    assert "[sort=ascending]" in heading(snapshot)

    note = re.findall(REF, next(line for line in snapshot.splitlines() if "Item 43 " in line))[-1]
    field = ref(grid.do("dblclick", note), "textbox")
    grid.do("fill", field, "sold")
    assert rows(grid.do("press", field, "Enter"))[1] == in_api()[1] == ["Item 43", "1", "sold"]

    later = rows(stage.run(f"await page.scroll({ref(snapshot, 'grid')!r}, by=3000)\nawait page.snapshot()"))
    later = [row for row in later if row[0] != "Item 43"]  # The row with the focus may stay.
    first = int(later[0][1])
    assert first > 20 and later == in_api()[first : first + len(later)]


def test_a_virtual_grid_says_how_many_rows_it_has(load):
    snapshot = load("ag-grid").snapshot()
    drawn = len(rows(snapshot))
    assert f"[the page has drawn {drawn} of 300 rows (1 to {drawn})]" in snapshot


@pytest.mark.parametrize(
    ("name", "way"), [("monaco", "python"), ("codemirror", "nodejs"), ("ace", "commands")]
)
def test_a_code_editor_is_one_ref_whose_text_is_read_and_replaced(load, stage, name, way):
    editor = load(name, way)
    editor.api(f"editor.write({CODE!r})")
    snapshot = editor.snapshot()
    assert len(re.findall(REF, snapshot)) == 1 and value(snapshot, "textbox") == CODE.rstrip()
    field = ref(snapshot, "textbox")

    editor.do("press", field, "ControlOrMeta+Home")
    assert (
        value(editor.do("press", field, "Enter"), "textbox")
        == editor.api("editor.read()").rstrip()
        == f"\n{CODE.rstrip()}"
    )

    snapshot = editor.do("fill", field, LONG_CODE)
    assert editor.api("editor.read()") == LONG_CODE
    assert "only the lines that are drawn" in snapshot and "b = 399" in snapshot
    assert "b = 399" not in stage.run(
        f"await page.scroll({field!r}, by=-9000)\nawait page.snapshot(viewport=True)"
    )

    for text in (CODE, CODE, "(", "", "x"):
        assert value(editor.do("fill", field, text), "textbox") == text.rstrip()
        assert editor.api("editor.read()") == text
    editor.do("click", field)


def test_a_fill_that_an_editor_ignores_fails(load):
    editor = load("monaco")
    editor.api("editor.write('a = 1'), editor.lock()")
    assert (
        "did not change" in editor.attempt("fill", ref(editor.snapshot(), "textbox"), "a = 1; b = 2").stderr
    )


def test_a_rich_text_editor_shows_its_structure_and_is_replaced_whole(load):
    editor = load("quill")
    snapshot = editor.snapshot()
    assert without_refs(snapshot).endswith('editable [ref]\n 2 May\n h1 "Minutes"\n Nothing was agreed.')
    field = ref(snapshot, "editable")
    snapshot = editor.do("fill", field, "Agreed:\n\nall of it")
    assert value(snapshot, "editable") == editor.api("quill.getText()").rstrip() == "Agreed:\n\nall of it"
    editor.do("press", field, "ControlOrMeta+a")
    assert "[pressed]" in editor.do("click", ref(snapshot, "bold"))
    assert editor.api("quill.getFormat(0, 3)") == {"bold": True}


@pytest.mark.parametrize(
    ("name", "label", "way"),
    [
        ("react-select", "Plain", "python"),
        ("react-select", "Searchable", "nodejs"),
        ("radix", "Tree", "commands"),
        ("mui", "Tree", "nodejs"),
        ("mui", "Search", "python"),
        ("antd", "Tree", "python"),
    ],
)
def test_a_select_shows_its_choice_and_takes_another(load, name, label, way):
    page, control = load(name, way), f'combobox "{label}"'
    snapshot = page.snapshot()
    assert value(snapshot, control) == page.api(f"chosen.{label}") != ""
    select = ref(snapshot, control)
    assert value(page.do("select", select, "Birch"), control) == page.api(f"chosen.{label}") == "Birch"

    refused = page.attempt("select", select, "Oak").stderr
    assert 'no option "Oak". It offers "Ash", "Birch", "Birch bark", "Cedar".' in refused
    assert value(page.snapshot(), control) == page.api(f"chosen.{label}") == "Birch"

    opened = page.do("click", select)
    assert (
        value(page.do("click", ref(opened, "Birch bark")), control)
        == page.api(f"chosen.{label}")
        == "Birch bark"
    )


@pytest.mark.parametrize(("name", "label"), [("react-select", "Several"), ("mui", "Woods")])
def test_a_select_of_several_takes_a_list(load, name, label):
    page = load(name)
    snapshot = page.do("select", ref(page.snapshot(), f'combobox "{label}"'), "Birch", "Cedar")
    assert page.api(f"chosen.{label}") == ["Birch", "Cedar"]
    assert re.search(rf'"{label}"[^|]*Birch[^|]*Cedar', snapshot) and "listbox" not in snapshot


@pytest.mark.parametrize(
    ("name", "control"),
    [("radix", 'switch "Alerts"'), ("mui", 'checkbox "Gift"'), ("antd", 'checkbox "Gift"')],
)
def test_a_toggle_shows_its_state_and_changes_it(load, name, control):
    page, state = load(name), f"chosen.{control.split()[1][1:-1]}"
    snapshot, was = page.snapshot(), page.api(state)
    assert (f"{control} [ref] [checked]" in without_refs(snapshot)) == was
    after = page.do("uncheck" if was else "check", ref(snapshot, control))
    assert (f"{control} [ref] [checked]" in without_refs(after)) == page.api(state) != was


def test_a_slider_is_moved_by_its_keys(load):
    page = load("mui")
    snapshot = page.snapshot()
    assert 'slider "Size" [ref]: 30' in without_refs(snapshot)
    assert value(page.do("press", ref(snapshot, "slider"), "ArrowRight"), "slider") == "31"
    assert page.api("chosen.Size") == 31


def test_the_changes_when_a_dialog_opens_are_the_dialog(load, stage):
    page = load("radix")
    snapshot = page.snapshot()
    assert "clickable" not in snapshot  # React listens at its root.
    changes = stage.run(
        f"await page.get_by_ref({ref(snapshot, 'Delete')!r}).click()\nawait page.snapshot(changes=True)"
    )
    assert page.api("chosen.open") and 'dialog "Are you sure?"' in changes
    assert "dialog" not in page.do("click", ref(changes, "Keep it")) and not page.api("chosen.open")


@pytest.mark.parametrize(("zone", "way"), [("bills", "commands"), ("photos", "nodejs")])
def test_a_drop_zone_takes_files(load, tmp_path, zone, way):
    (tmp_path / "may.txt").write_text("paid")
    page = load("react-dropzone", way)
    assert "Received: may.txt" in page.do("upload", ref(page.snapshot(), zone), str(tmp_path / "may.txt"))
    assert page.api(f"chosen.{zone}") == [["may.txt", "paid"]]


def test_an_upload_button_takes_files(load, tmp_path):
    (tmp_path / "may.txt").write_text("paid")
    page = load("antd")
    assert "may.txt" in page.do("upload", ref(page.snapshot(), "Drop bills"), str(tmp_path / "may.txt"))
    assert page.api("chosen.file") == "may.txt"
