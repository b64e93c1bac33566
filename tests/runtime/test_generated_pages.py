"""On generated pages: what can be operated has a ref, what cannot is not offered, and no ref acts wrongly.

The generator knows the truth about each control, and the page logs which row was acted on.
"""

import json
import random
import re

import pytest

from tests.runtime.stage import REF

TREES = "Alder Ash Beech Birch Cedar Elm Fir Hazel Larch Maple Oak Pine Rowan Spruce Willow Yew".split()
MARKS = re.compile(r"\[(covered|offscreen|transparent|inert|aria-hidden)\]")
HIDDEN_BOX = '<label><input type=checkbox {checked} style="{}"><span class=box></span> {name}</label>'.replace
CONTROLS = [
    "<button>{name}</button>",
    "<a href=#>{name}</a>",
    "<span role=button>{name}</span>",
    "<span onclick=0>{name}</span>",
    "<span class=listens>{name}</span>",
    "<span style='cursor: pointer'>{name}</span>",
    "<span contenteditable aria-label='{name}' class=box></span>",
    "<input aria-label='{name}' value='{value}'>",
    "<label><input type=checkbox {checked}> {name}</label>",
    HIDDEN_BOX("{}", "display: none"),
    HIDDEN_BOX("{}", "position: absolute; opacity: 0; width: 0; height: 0"),
    HIDDEN_BOX("{}", "position: absolute; clip: rect(0 0 0 0)"),
]
IN_REACH = [
    "{}",
    "<div style='display: contents'>{}</div>",
    "<div style='height: 30px; overflow: auto'><p style='height: 90px'></p>{}</div>",
    "<div style='visibility: hidden'><div style='visibility: visible'>{}</div></div>",
    "<div style='height: 0; overflow: hidden'><div style='position: absolute'>{}</div></div><br><br>",
    "<div style='padding-top: 500px'>{}</div>",
    "<div><template shadowrootmode=open><slot></slot></template>{}</div>",
]
OUT_OF_REACH = [
    "<div hidden>{}</div>",
    "<div style='visibility: hidden'>{}</div>",
    "<div style='opacity: 0'>{}</div>",
    "<div style='opacity: 0; pointer-events: none'>{}</div>",
    "<div style='height: 0; overflow: hidden; position: relative'>{}</div>",
    "<div style='height: 9px; overflow: hidden; position: relative'><p style='height: 90px'></p>{}</div>",
    "<div style='position: absolute; left: -9999px'>{}</div>",
    "<div style='position: fixed; top: 0; left: 100%'>{}</div>",
    "<div inert>{}</div>",
    "<details><summary></summary>{}</details>",
]
MODALS = [
    "<dialog id=modal>Wait</dialog><script>modal.showModal()</script>",
    "<div style='position: fixed; inset: 0; z-index: 9; background: #0008'>Wait</div>",
]
SCRIPT = """<style>.box { display: inline-block; padding: 8px; border: 1px solid }</style><script>
const subject = (node) => node.closest('.row').querySelector('b').textContent;
addEventListener('click', (event) => { acted = subject(event.target); event.preventDefault() });
const listen = (each) => each.addEventListener('mousedown', () => 0);
onload = () => document.querySelectorAll('.listens').forEach(listen);
/** `order` says whose text each row takes, and `moves` whether the elements go with it. */
function resort(order, moves) {
  const rows = [...document.querySelectorAll('.row')], names = rows.map(subject);
  if (moves) return rows[0].parentNode.append(...order.map((index) => rows[index]));
  rows.forEach((row, index) => {
    const rename = (text) => text.replace(names[index], names[order[index]]);
    const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) texts.currentNode.data = rename(texts.currentNode.data);
    row.querySelectorAll('[aria-label]').forEach((each) => each.ariaLabel = rename(each.ariaLabel));
  });
}</script>"""
CLICK_EACH = """
acted = {}
for name, ref in refs.items():
    try:
        await page.get_by_ref(ref).click(timeout=20_000)
        acted[name] = await page.evaluate('acted')
    except Exception as error:
        acted[name] = 'refused' if 'has changed' in str(error) else str(error)
print(__import__('json').dumps(acted))"""


def generate(rng, seed):
    """The page, and by each row's subject: whether it is in reach, and the state that must show."""
    rows, truth, is_modal = [], {}, seed % 5 == 4
    same = rng.choice(CONTROLS) if seed % 2 else None  # Then every row has a "Delete" of one kind.
    for subject in rng.sample(TREES, 10):
        control, checked = same or rng.choice(CONTROLS), rng.choice(["checked", ""])
        markup = control.format(name="Delete" if same else f"Delete {subject}", checked=checked, value=seed)
        in_reach = rng.random() < 0.5
        placed = rng.choice(IN_REACH if in_reach else OUT_OF_REACH).format(markup)
        rows.append(f"<div class=row><b>{subject}</b><div>{placed}</div></div>")
        state = (
            "[checked]" if "{checked}" in control and checked else f": {seed}" if "{value}" in control else ""
        )
        truth[subject] = in_reach and not is_modal, state
    return f"{SCRIPT}<div>{''.join(rows)}</div>{MODALS[seed // 5 % 2] * is_modal}", truth


def offered(snapshot):
    """By each row's subject, the line of the control that it offers as usable."""
    lines, subject = {}, None
    for line in snapshot.splitlines():
        first_word = re.match(r" *(\w*)", line)[1]
        subject = first_word if first_word in TREES else subject
        if "Delete" in line and re.search(REF, line) and not MARKS.search(line):
            lines[subject] = line
    return lines


@pytest.mark.parametrize("seed", range(10))
def test_refs_are_given_to_what_can_be_operated_and_act_on_nothing_else(stage, seed):
    rng = random.Random(seed)
    html, truth = generate(rng, seed)
    lines = offered(stage.show(html))
    assert set(lines) == {subject for subject, (in_reach, _) in truth.items() if in_reach}
    for subject, line in lines.items():
        assert truth[subject][1] in line
        assert ("[checked]" in line) == (truth[subject][1] == "[checked]")

    refs = {subject: re.findall(REF, line)[-1] for subject, line in lines.items()}
    assert json.loads(stage.run(f"refs = {refs}{CLICK_EACH}")) == {subject: subject for subject in refs}

    order, moves = rng.sample(range(10), 10), seed % 3 == 0
    acted = json.loads(
        stage.run(f"refs = {refs}\nawait page.evaluate('resort({order}, {int(moves)})'){CLICK_EACH}")
    )
    stayed = {subject for index, subject in enumerate(truth) if moves or order[index] == index}
    assert acted == {subject: subject if subject in stayed else "refused" for subject in refs}
