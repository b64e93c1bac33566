"""A declared check passes what a careful person would mark right, and says why it fails the rest."""

import pytest

from bimode.tasks.declared.checks import grade
from bimode.tasks.declared.schema import CheckSpec
from bimode.tasks.task import FinalPage, Outcome


def graded(answer, /, **spec):
    outcome = Outcome(answer=answer, pages=[FinalPage(url="http://shop/", title="", text=answer)])
    return grade("check", CheckSpec(**spec), outcome, shell=None)


@pytest.mark.parametrize(
    ("answer", "spec"),
    [
        ("-$59.90", {"number": -59.9}),
        ("$-59.90", {"number": -59.9}),
        ("59,90 €", {"number": 59.9}),
        ("$1.2 million", {"number": 1_200_000}),
        ("It is 5 m long.", {"number": 5}),
        ('{"answer": 7}\nThe page sent {} for 2 of them.', {"number": 7}),
        ("O’Brien", {"answer": "O'Brien"}),
        ("It was O'Brien's.", {"answer_contains": "O’Brien"}),
        ("We have **500** units.", {"answer_contains": "500 units"}),
        ("1,500 units, of which 500 units are red", {"answer_contains": "500 units"}),
        ("It costs $59.00.", {"answer_contains": "$59"}),
        ("Shipped 2024-05-12", {"answer_contains": "2024-05"}),
        ("首都は東京です", {"answer_contains": "東京"}),
        ("Row 1\t500\xa0units", {"text": "500 units"}),
    ],
)
def test_a_right_answer_passes_however_it_is_written(answer, spec):
    assert graded(answer, **spec).passed


@pytest.mark.parametrize(
    ("answer", "spec", "why"),
    [
        ("-$59.90", {"number": 59.9}, "got -59.9"),
        ("$1.2 million", {"number": 1.2}, "got 1200000"),
        ("9 items, each $7", {"number": 7}, "several figures"),
        ("1,500 units", {"answer_contains": "500 units"}, "1,500 units"),
        ("0.500 units", {"text": "500 units"}, "0.500 units"),
        ("-5 degrees", {"answer_contains": "5 degrees"}, "-5 degrees"),
        ("Version 1.2.3", {"answer_contains": "version 1.2"}, "1.2.3"),
        ("一千五百", {"answer_contains": "五百"}, "longer"),
        ("It is non-refundable.", {"answer_contains": "refundable"}, "non-refundable"),
        ("Nothing.", {"answer_contains": "500 units"}, "not there"),
    ],
)
def test_a_wrong_or_unclear_answer_fails_and_says_why(answer, spec, why):
    check = graded(answer, **spec)
    assert not check.passed
    assert why in check.detail
