"""A snapshot says what a person sees, in the order and in the column in which they see it."""

import ast
import random
import re

import pytest

from tests.runtime.stage import ref, without_refs


def lines(snapshot):
    return without_refs(snapshot).splitlines()[1:]


def placed(rng, order):
    """Markup whose nth child is drawn in the place `order[n]`, by one of the means that CSS has."""
    means = {
        "position: relative; height: 300px": "position: absolute; top: {down}px",
        "position: relative; height: 310px": "position: absolute; transform: translateY({down}px)",
        "position: relative; height: 40px": "position: absolute; left: {across}px",
        "position: relative; height: 40px; direction: rtl": "position: absolute; right: {across}px",
        "display: flex": "order: {place}",
        "display: flex; flex-direction: column": "order: {place}",
        "display: flex; flex-direction: column-reverse": "order: -{place}",
        "display: flex; flex-wrap: wrap; width: 330px": "order: {place}",
        "display: grid": "grid-row: {line}",
        "display: grid; grid-template-columns: repeat(3, 110px)": "grid-area: {row} / {column}",
        "display: block": "position: relative; top: {shift}px",
    }
    outer = rng.choice(sorted(means))

    def style(index, place):
        return means[outer].format(
            place=place,
            line=place + 1,
            down=30 * place,
            across=110 * place,
            row=place // 3 + 1,
            column=place % 3 + 1,
            shift=30 * (place - index),
        )

    return outer, [style(index, place) for index, place in enumerate(order)]


@pytest.mark.parametrize("seed", range(4))
def test_generated_lists_are_read_in_their_order_on_screen(stage, seed):
    rng, html, expected = random.Random(seed), "", []
    for group in range(12):
        order = rng.sample(range(count := rng.randint(2, 9)), count)
        outer, styles = placed(rng, order)
        content = rng.choice(["{}", "<button>{}</button>", "<b>{}</b> left"])
        items = (
            f"<div style='width: 100px; height: 30px; {style}'>{content.format(f'g{group}n{place}')}</div>"
            for style, place in zip(styles, order, strict=True)
        )
        html += f"<div style='{outer}'>{''.join(items)}</div>"
        expected += [f"g{group}n{place}" for place in range(count)]
    assert re.findall(r"g\d+n\d", stage.show(html)) == expected


def generated_table(rng, number):
    """Rows of cells with random spans. Some cells are not drawn, and some are drawn empty."""
    rows = []
    for row in range(rng.randint(2, 6)):
        cells = []
        for column in range(rng.randint(2, 4)):
            style = (
                rng.choice(["", "", "", "", "", "display: none", "visibility: hidden"]) if column > 1 else ""
            )
            span = (
                f"rowspan={rng.choice([1, 1, 1, 2, 3, 0])}" if row % 2 else f"colspan={rng.choice([1, 1, 2])}"
            )
            cells.append(f"<td {span} style='{style}'>t{number}r{row}c{column}")
        rows.append(rng.choice(["", "", "<tbody>"]) + "<tr>" + "".join(cells))
    headings = "".join(f"<th>h{column}" for column in range(20))
    return f"<table id=t{number}><thead><tr>{headings}</thead>{''.join(rows)}</table>"


UNDER_EACH_HEADING = """tables => tables.map(table => [...table.rows].slice(1).map(row =>
  [...table.rows[0].cells].map(heading => {
    const [across, down] = [heading.getBoundingClientRect(), row.getBoundingClientRect()];
    const [x, y] = [across.left + across.width / 2, down.top + down.height / 2];
    const holds = ({ left, right, top, bottom }) => left < x && x < right && top < y && y < bottom;
    const cells = [...table.querySelectorAll('td')].filter(cell => holds(cell.getBoundingClientRect()));
    return cells.map(cell => cell.innerText);
  })))"""


@pytest.mark.parametrize("seed", range(4))
def test_each_value_of_a_generated_table_is_under_the_heading_that_it_is_drawn_under(stage, seed):
    rng = random.Random(seed)
    snapshot = stage.show(
        "<style>tr { height: 30px }</style>" + "".join(generated_table(rng, n) for n in range(8))
    )
    drawn = ast.literal_eval(
        stage.run(f"print(await page.locator('table').evaluate_all({UNDER_EACH_HEADING!r}))")
    )
    shown = [
        line.split(": ", 1)[1] for line in lines(snapshot) if line.startswith(" row") and "h0" not in line
    ]
    assert "[merged]" in snapshot
    for line, row in zip(shown, (row for table in drawn for row in table), strict=True):
        cells = [cell.replace("[merged]", "").strip() for cell in line.split("|")]
        cells += [""] * (len(row) - len(cells))
        # Cells can overlap, in a table that is written wrongly. Either is then right.
        assert all(cell in (texts or [""]) for cell, texts in zip(cells, row, strict=True)), (line, row)


def test_merged_cells_say_what_they_repeat_also_in_a_row_on_its_own(stage):
    snapshot = stage.show("""<table><tfoot><tr><td colspan=99>End</tfoot><tr><th>Kind<th>Name<th>Price
    <tr><td rowspan=2>Fruit<td>Fig | dried<td>2<tr id=pear><td>Pear<td>3
    <tr><td colspan=2>Total<td>5</table>""")
    assert lines(snapshot)[1:] == [
        " row: Kind | Name | Price",
        r" row: Fruit | Fig \| dried | 2",
        " row: Fruit [merged] | Pear | 3",
        " row: Total | Total [merged] | 5",
        " row: End",
    ]
    assert lines(stage.run("await page.snapshot('#pear')")) == ["row: Fruit [merged] | Pear | 3"]


def test_a_row_that_is_drawn_in_parts_is_one_row_and_a_missing_cell_keeps_its_column(stage):
    row = "<div role=row aria-rowindex={}>{}</div>".format
    cell = "<span role=cell aria-colindex={}>{}</span>".format
    pinned = row(5, cell(1, "Ash")) + row(6, cell(1, "Elm"))
    rest = row(5, cell(8, "a") + cell(9, "b")) + row(6, cell(9, "d"))
    snapshot = stage.show(
        f"<div role=table aria-rowcount=90 aria-colcount=9><div>{pinned}</div><div>{rest}</div></div>"
    )
    assert lines(snapshot)[1:] == [
        " row: Ash | a | b",
        " row: Elm |  | d",
        " [the page has drawn 2 of 90 rows (5 to 6) and 3 of 9 columns]",
    ]


def test_columns_and_layers_keep_the_order_of_the_markup(stage):
    columns = "<div style='columns: 2'><div>1</div><div>2</div><div>3</div><div>4</div></div>"
    menu = "<div style='position: absolute; top: 0; left: 0'>5</div>"
    assert re.findall(r"\d", "".join(lines(stage.show(columns + menu)))) == list("12345")


def test_indentation_is_kept_and_a_field_with_no_width_is_filled(stage):
    snapshot = stage.show("""<p>if x:<br>&nbsp;&nbsp;y<br>&nbsp;z</p>
    <div><h3>Notes</h3><div role=textbox contenteditable aria-label=Editor
      style="width: 0; height: 19px; overflow: hidden"></div></div>""")
    assert lines(snapshot) == ["if x:", "  y", "z", 'h3 "Notes"', 'textbox "Editor" [ref]']
    fill = f"await page.get_by_ref({ref(snapshot, 'Editor')!r}).fill({{!r}})\n".format
    assert stage.run(fill("one") + fill("two") + "print(await page.text_content('[role=textbox]'))") == "two"


def test_what_no_scrolling_of_its_box_reaches_is_offscreen(stage):
    box = "<div style='overflow: auto; position: relative; height: 50px; {}'>{}</div>".format
    field = "<input aria-label={} style='position: absolute; top: {}px'>".format
    reversed_ = box(
        "display: flex; flex-direction: column-reverse", "<p style='flex: 0 0 900px'><input aria-label=Old>"
    )
    scroll = "await page.evaluate('document.querySelector(`div`).scrollTop = 500')\nawait page.snapshot()"
    snapshot = stage.show(
        box("", field("Trap", -2000) + field("Top", 0) + field("Low", 2000)) + reversed_, scroll
    )
    assert re.findall(r'"(\w+)" \[\w+\]( \[offscreen\])?', snapshot) == [
        ("Trap", " [offscreen]"),
        ("Top", ""),
        ("Low", ""),
        ("Old", ""),
    ]


def test_short_items_take_one_line_and_wrappers_none(stage):
    cards = "".join(f"<div onclick=0><p>{name}<p>2 left</div>" for name in ("Ash", "Elm", "Fir"))
    snapshot = stage.show(f"""<nav aria-label=Site><h2>Site</h2>
    <ul><li><a href=/a>A</a><li>B<ul><li>B1</ul></ul></nav>
    <ul><li><h3>Lamp</h3><p>$5<p>New <button>☆</button><button>✕</button>
    <li><input aria-label=Count value=2><p>boxes</ul>{cards}<ul><li><pre>a\nb</pre><p>Code</ul>""")
    assert lines(snapshot) == [
        "navigation",
        ' h2 "Site"',
        ' link "A" [ref]',
        " B",
        "  B1",
        'h3 "Lamp"; $5; New; buttons "☆" [ref] "✕" [ref]',
        "listitem",
        ' textbox "Count" [ref]: 2',
        " boxes",
        "clickable [ref]: Ash; 2 left",
        "[ref]: Elm; 2 left",
        "[ref]: Fir; 2 left",
        "listitem",
        " a",
        " b",
        " Code",
    ]
