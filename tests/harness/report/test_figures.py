"""Which figures a run gets, and what they name."""

import pytest
from matplotlib.text import Text

from bimode.harness.analysis.ladder import BUNDLED_LADDER
from bimode.harness.report.change_figures import draw_forest, draw_ranking
from bimode.harness.report.figures import draw_figures
from bimode.harness.report.summary import summarise
from tests.harness.analysis.synthetic import TASKS, rows, run_of

ARTICLE = dict(zip(TASKS, ("timeline", "job-application", "mortgage", "flight"), strict=True))


def words(figure):
    return [text.get_text() for text in figure.findobj(Text)]


@pytest.mark.parametrize(
    ("arms", "tasks", "marked"),
    [
        (("repl", "heredoc"), ARTICLE, True),
        (("repl-js", "heredoc-js"), ARTICLE, True),
        (("repl", "heredoc-js"), ARTICLE, False),
        (("repl", "code-tool"), ARTICLE, False),
        (("repl", "heredoc"), ARTICLE | {"feed": "ledger"}, False),
    ],
)
def test_the_articles_figures_are_marked_only_on_its_tasks_and_its_modes(arms, tasks, marked):
    played = rows(dict.fromkeys(arms, 1), seeds=2, model_calls=5)
    shown = words(draw_forest(summarise(run_of([row | {"task": tasks[row["task"]]} for row in played]))))
    assert any("ego-browser" in text for text in shown) == marked
    assert ("model calls" in shown) == marked


def test_many_arms_are_ranked_by_what_they_all_have():
    effort = {"repl": 1, "heredoc": 0.8, "commands": 3, "code-tool": 0.4}
    shown = words(draw_ranking(summarise(run_of(rows(effort, seeds=3)))))
    assert list(dict.fromkeys(text for text in shown if text in effort)) == [
        "code-tool",
        "heredoc",
        "commands",
    ]
    assert shown.index("tool calls") < shown.index("rounds")


def test_two_arms_are_named_in_the_legend_and_only_a_ladder_gets_a_waterfall():
    two, ladder = (
        run_of(rows(dict.fromkeys(arms, 1), seeds=2)) for arms in (("repl", "mine"), BUNDLED_LADDER)
    )
    pictures = draw_figures(two, summarise(two))
    assert set(pictures) == {"forest", "pairs"} and b"<!-- mine -->" in pictures["pairs"].svg
    assert set(draw_figures(ladder, summarise(ladder))) == {"forest", "ranking", "ladder", "pairs"}
