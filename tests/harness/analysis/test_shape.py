"""Code shape is read from each round's syntax tree."""

import pytest

from bimode.harness.analysis.shape import episode_shape
from bimode.harness.record import Round

PYTHON = [
    "await page.goto('/')\nrows = await page.locator('tr').all()",
    "for row in rows:\n    print(await row.inner_text())  # page.click()",
    "rows = 'if while'\nprint(rows)",
    "print((",
]
JAVASCRIPT = [
    "await page.goto('/'); const {rows} = await load()",
    "for (const row of rows) { console.log(await row.innerText()) } // page.click()",
    "const rows = 'if while'; console.log(rows)",
    "console.log((",
]


@pytest.mark.parametrize(("language", "codes"), [("python", PYTHON), ("javascript", JAVASCRIPT)])
def test_the_same_program_has_the_same_shape_in_both_languages(language, codes):
    journal = [Round(code=code, language=language) for code in codes]
    journal[-1].status = "error"
    expected = {"statements": 6, "branching": 1, "looking": 2, "failing": 1, "reusing": 1}
    assert episode_shape(journal) == expected | {"parsed": 3, "journaled": 4}


def test_rebinding_a_name_from_its_old_value_is_reuse():
    assert episode_shape([Round(code=code) for code in ("n = 1", "n = n + 1", "n += 1")])["reusing"] == 2


def test_a_command_is_one_statement_and_no_journal_is_unknown():
    shape = episode_shape([Round(code=code, language="command") for code in ("click e2", "read")])
    assert (shape["statements"], shape["looking"]) == (2, 1)
    assert episode_shape([]) == {}
