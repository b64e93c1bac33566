"""Answers are read in any reasonable spelling, and a hedge is not an answer."""

import random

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
        '{"total": 2431}\nThe cart itself returned {}.',
        '{"total": 2431} (I sent the filter {"stops": 0, "limit": 5}.)',
        '```json\n{"total": 2431}\n```\nThe runner-up was {"total": 2800}.',
        "Total - $2,431",
        "- $2,431",
        "The total ($2,431) includes 2 bags.",
    ],
)
def test_an_amount_is_read_however_it_is_spelled(text):
    assert answers.amount(text, "total").value == 2431


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I gave up.",
        "$2,431 or $2,800",
        '{"total": "2431 or 2800"}',
        '{"total": true}',
        '{"total": [2431]}',
        '{"total": Infinity}',
        '{"total": 2431}\n{"total": 2800}',
        '{"total": 2431}\nOr maybe {"total": 2800}',
        'I saw {"total": 2800} and {"total": 2431}',
        "$2,431 or 2,800",
        "$2,431-2,800",
        "It is not $2,431.",
        "More than $2,431.",
        "$2,431+",
    ],
)
def test_a_hedge_or_a_blank_is_no_amount(text):
    assert answers.amount(text, "total").value is None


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
    assert answers.read_json('Here: {"posts": [{"id": 1}]}. Not {}.', "posts") == {"posts": [{"id": 1}]}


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
        ('{"job_id": "JR-12345"}\nI skipped {"closed": "JR-99999"}.', True),
        ("职位是JR-12345。", True),
    ],
)
def test_an_identifier_counts_only_without_rivals(text, named):
    assert answers.names_only(text, "job_id", "JR-12345", r"JR[- ]?\d+") is named


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("($59.90)", "brackets"),
        ("Balance: - $59.90", "minus sign"),
        ("59.90-", "minus sign"),
        ("3,4", "one figure or several"),
        ("1.2.3", "one figure or several"),
        ("1.234 €", "decimals or thousands"),
        ("12 K", "scale or a unit"),
        ("7½", "no plain figure"),
        ("at least 7", "'at least'"),
        ("9 items, each $7", "several figures: 9; 7"),
        ("Order A-7", "no figure"),
    ],
)
def test_an_unclear_figure_has_no_value_and_says_why(text, why):
    found = answers.figure(text)
    assert found.value is None
    assert why in str(found)


SIGNS = {"": 1, "+": 1, "-": -1, "−": -1, "–": -1, "minus ": -1}
SCALES = {"": 1, "k": 10**3, " thousand": 10**3, "M": 10**6, " million": 10**6, "bn": 10**9, "万": 10**4}
SEPARATORS = [("", "."), (",", "."), ("'", "."), (" ", "."), ("\u202f", ","), (".", ",")]
DIGITS = ["0123456789", "０１２３４５６７８９", "٠١٢٣٤٥٦٧٨٩", "०१२३४५६७८९"]
PROSE = [
    "{}",
    "It is {}.",
    "**{}**",
    "Итого: {}, всё.",
    "合计是{}。",
    "Done!\n\n{} in all",
    '{{"answer": "{}"}}',
]


def spelled(draw):
    """A figure as someone might write it, its value, and its digits alone."""
    cents, sign, scale = draw.randrange(10**5, 10**9), draw.choice([*SIGNS]), draw.choice([*SCALES])
    digits = f"{cents // 100:,}.{cents % 100:02}".translate(
        str.maketrans(
            dict(zip(",.0123456789", [*draw.choice(SEPARATORS), *draw.choice(DIGITS)], strict=True))
        )
    )
    form = draw.choice(["{}{}{}", "{}${}{}", "{}{}{} USD", "{}€{}{}"])
    return form.format(sign, digits, scale), SIGNS[sign] * cents * SCALES[scale] / 100, digits


def test_any_spelling_of_a_figure_in_any_prose_is_read_as_that_figure_and_no_part_of_it():
    draw = random.Random(0)
    for _ in range(600):
        written, value, digits = spelled(draw)
        text = draw.choice(PROSE).replace("是", "是 " if "minus" in written else "是").format(written)
        assert answers.figure(text, "answer").value == value, text
        assert not answers.lacks(text, written), text
        assert answers.lacks(text, digits[-6:]), text
        assert bool(answers.lacks(text, digits)) == (answers.number(digits) != value), text


def test_a_second_figure_beside_any_first_one_makes_a_hedge():
    draw = random.Random(1)
    for _ in range(500):
        text = draw.choice([" or ", " to ", ", or maybe "]).join(spelled(draw)[0] for _ in "ab")
        assert "several figures" in str(answers.amount(text, "answer")), text


@pytest.mark.parametrize("letters", ["abcxyz", "éüñøå", "бгджя", "βγδλω", "بتثجح", "אבגדה", "कखगाि"])
def test_a_word_is_found_whole_and_never_inside_another(letters):
    draw = random.Random(2)
    for _ in range(100):
        word = letters[0] + "".join(draw.choices(letters, k=4))
        assert not answers.lacks(draw.choice(PROSE).format(word.upper()), word)
        longer = draw.choice([word + draw.choice(letters), draw.choice(letters) + word, word + "7"])
        assert "part of a longer word" in answers.lacks(draw.choice(PROSE).format(longer), word)
