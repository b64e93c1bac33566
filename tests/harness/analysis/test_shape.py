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
    assert (expected | {"parsed": 3, "journaled": 4}).items() <= episode_shape(journal).items()


def test_lines_are_counted_apart_from_statements():
    shape = episode_shape([Round(code="a = 1; b = 2; c = 3\n"), Round(code="if a:\n\n    b = 1")])
    assert (shape["lines"], shape["statements"]) == (3, 5)


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "await page.wait_for_timeout(timeout=500); time.sleep(1); await sleep(n) # sleep(9)"),
        (
            "javascript",
            "await page.waitForTimeout(500); await new Promise(r => setTimeout(r, 1e3)); setTimeout(f, n)",
        ),
    ],
)
def test_fixed_sleeps_are_counted_and_never_outlast_their_round(language, code):
    shape = episode_shape([Round(code=code, language=language, exec_s=seconds) for seconds in (4, 1)])
    assert (shape["sleeps"], shape["slept"], shape["timed_s"]) == (6, 1.5 + 1, 5)


@pytest.mark.parametrize(
    ("code", "least", "most"),
    [
        ("time.sleep(2)", 2, 2),
        ("for _ in range(4): time.sleep(2)", 2, 9),
        ("time.sleep(n)", 0, 9),
        ("for _ in range(4): pass", 0, 0),
    ],
)
def test_a_sleep_that_may_have_lasted_longer_widens_the_range(code, least, most):
    shape = episode_shape([Round(code=code, exec_s=9)])
    assert (shape["slept"], shape["slept_at_most"]) == (least, most)


def test_rebinding_a_name_from_its_old_value_is_reuse():
    assert episode_shape([Round(code=code) for code in ("n = 1", "n = n + 1", "n += 1")])["reusing"] == 2


def test_a_command_is_one_statement_and_no_journal_is_unknown():
    shape = episode_shape([Round(code=code, language="command") for code in ("click e2", "read")])
    assert (shape["statements"], shape["looking"]) == (2, 1)
    assert episode_shape([]) == {}
