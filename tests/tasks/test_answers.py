"""Answers are read in any reasonable spelling, and a hedge is not an answer."""

import pytest

from bimode.tasks import answers


@pytest.mark.parametrize(
    "text",
    [
        '{"total": 2431}',
        '\ufeff{\r\n  "Total": "$2,431"\r\n}',
        'Done [1].\n```json\n{"total": 2431.00}\n```\nSee [2].',
        "{'total': '2,431.00 USD',}",
        "{“total”: 2431}",
        'The form was {"total": 1234}, and mine is {"total": 2431}',
        "With 20% down over 30 years it is **$2,431**/mo.",
        "It costs 2431 dollars with 20% down.",
        "2431.00",
    ],
)
def test_an_amount_is_read_however_it_is_spelled(text):
    assert answers.amount(text, "total") == 2431


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I gave up.",
        "$2,431 or $2,800",
        '{"total": "2431 or 2800"}',
        '{"total": true}',
        '{"total": [2431]}',
    ],
)
def test_a_hedge_or_a_blank_is_no_amount(text):
    assert answers.amount(text, "total") is None


@pytest.mark.parametrize(
    ("value", "figure"),
    [("4.5%", 4.5), ("12.4K", 12_400), ("1.1m", 1_100_000), (".5", 0.5), ("−3", -3), (7, 7), (1e-7, 1e-7)],
)
def test_a_figure_may_carry_a_sign_or_a_unit(value, figure):
    assert answers.number(value) == figure


def test_a_figure_must_round_to_the_expected_one():
    assert answers.close("4.5312", 4.53)
    assert not answers.close(4.54, 4.53)
    assert not answers.close(float("nan"), 4.53)


def test_the_outer_object_is_read_not_one_inside_it():
    assert answers.read_json('Here: {"posts": [{"id": 1}]}.') == {"posts": [{"id": 1}]}


@pytest.mark.parametrize("piece", ["[", '{"a":', "9", "{", "\0{}", "1,", "[" + "-" * 5_000 + "1]"])
def test_a_huge_or_broken_answer_is_wrong_without_an_error(piece):
    assert not answers.close(answers.amount(piece * (200_000 // len(piece)), "total"), 2431)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("I chose jr 12345.", True),
        ('JR-99999 had closed. {"Job ID": "JR‑12345"}', True),
        ("JR-12345 or JR-99999", False),
        ("JR-123456", False),
    ],
)
def test_an_identifier_counts_only_without_rivals(text, named):
    assert answers.names_only(text, "job_id", "JR-12345", r"JR[- ]?\d+") is named
