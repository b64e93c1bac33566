"""A seed's ledger, and the auditor's questions about it."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from random import Random

from bimode.tasks.site import seeded

PAGES = 12
PAGE_SIZE = 40
REGIONS = ("North", "South", "East", "West")
CUSTOMERS = (
    "Alder Foods", "Alder Foods Export", "Brightmoor Labs", "Cobble & Finch", "Dunmere Textiles",
    "Eastwick Marine", "Fennel Works", "Garnet Freight", "Harrow Optics", "Harrow Optics Retail",
    "Ivel Ceramics", "Juniper Rail", "Kestrel Print", "Larkfield Dairy",
)  # fmt: skip


@dataclass(frozen=True)
class Entry:
    number: str
    customer: str
    region: str
    issued: date
    due: date
    status: str
    cents: int
    """Negative for a credit note."""


@dataclass(frozen=True)
class Question:
    text: str
    expected: str | float


@dataclass(frozen=True)
class Ledger:
    today: date
    entries: list[Entry]
    questions: list[Question]


def make_ledger(seed: int) -> Ledger:
    rng = seeded("ledger", seed)
    today = date(2026, 7, 1) + timedelta(days=rng.randrange(28))
    entries = [_entry(rng, number, today) for number in rng.sample(range(10000, 99999), PAGES * PAGE_SIZE)]
    entries.sort(key=lambda entry: entry.number[-5:])
    live = [entry for entry in entries if entry.status != "Void"]
    questions = [
        _month_total(rng, live),
        _overdue(rng, live, today),
        _top_customer(rng, live),
        _gap(rng, live),
    ]
    rng.shuffle(questions)
    return Ledger(today, entries, [*questions, _balance(rng, live)])


def _entry(rng: Random, number: int, today: date) -> Entry:
    is_credit = rng.random() < 0.14
    issued = today - timedelta(days=rng.randrange(1, 180))
    return Entry(
        number=f"{'CN' if is_credit else 'INV'}-{number}",
        customer=rng.choice(CUSTOMERS),
        region=rng.choice(REGIONS),
        issued=issued,
        due=issued + timedelta(days=rng.choice((14, 30, 60))),
        status=rng.choices(("Paid", "Open", "Void"), (5, 4, 1))[0],
        cents=rng.randrange(4_000, 1_800_000) * (-1 if is_credit else 1),
    )


def _month_total(rng: Random, live: list[Entry]) -> Question:
    month, region = date(2026, rng.randrange(2, 7), 1), rng.choice(REGIONS)
    cents = sum(e.cents for e in live if e.region == region and e.issued.month == month.month)
    return Question(
        f"What is the net amount of the entries issued in {month:%B %Y} in the {region} region? "
        "Answer in dollars, to the cent.",
        cents / 100,
    )


def _overdue(rng: Random, live: list[Entry], today: date) -> Question:
    days = rng.randrange(20, 70)
    return Question(
        f"How many open invoices are more than {days} days past their due date today? "
        "Credit notes are not invoices.",
        sum(e.status == "Open" and e.cents > 0 and (today - e.due).days > days for e in live),
    )


def _top_customer(rng: Random, live: list[Entry]) -> Question:
    region = rng.choice(REGIONS)
    totals: Counter[str] = Counter()
    for entry in live:
        if entry.region == region and entry.status == "Paid":
            totals[entry.customer] += entry.cents
    return Question(
        f"Which customer has the highest net amount of paid entries in the {region} region? "
        "Answer with the full name. In a tie, take the first in the alphabet.",
        min(totals, key=lambda customer: (-totals[customer], customer)),
    )


def _gap(rng: Random, live: list[Entry]) -> Question:
    customer = rng.choice(CUSTOMERS)
    amounts = sorted(e.cents for e in live if e.customer == customer and e.cents > 0)
    return Question(
        f'By how much does the largest invoice to "{customer}" exceed the smallest? '
        "Credit notes are not invoices. Answer in dollars, to the cent.",
        (amounts[-1] - amounts[0]) / 100,
    )


def _balance(rng: Random, live: list[Entry]) -> Question:
    customer = rng.choice([name for name in CUSTOMERS if name.startswith(("Alder", "Harrow"))])
    return Question(
        f'What is the net amount of the open entries of "{customer}"? Answer in dollars, to the cent.',
        sum(e.cents for e in live if e.customer == customer and e.status == "Open") / 100,
    )
