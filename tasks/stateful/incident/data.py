"""A seed's services. Their notes form several trails that look alike; the alert says which one is real."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import product
from random import Random

from bimode.tasks.site import seeded

TRAIL_LENGTH = 6
TEAMS = ("Otter", "Heron", "Lynx", "Marten", "Plover", "Vole")
KINDS = ("gateway", "cache", "queue", "database", "worker")
NAMES = (
    "anvil", "basalt", "cinder", "dynamo", "ember", "fathom", "gantry", "halyard", "ingot", "jetty",
    "kiln", "lattice", "mortar", "nimbus", "obelisk", "pylon", "quarry", "rivet", "sextant", "tundra",
    "umber", "vellum", "windlass", "xenon", "yarrow", "zephyr", "bramble", "copse", "drumlin", "estuary",
)  # fmt: skip

_CLUES = {
    "name": (
        "We suspected {other}, but it is healthy. The bad responses come from {next.name}.",
        "The bad responses come from {next.name}; the warnings about {other} are only noise.",
    ),
    "port": (
        "Calls to port {next.port} keep being reset, while {other} answers normally. Try what listens there.",
        "Not {other} after all. A packet capture shows the stalls are all on port {next.port}.",
    ),
    "owner": (
        "We are stuck behind the {next.kind} that team {next.team} runs. Restarting {other} changed nothing.",
        "Ruled out {other}. Every failed trace ends in the {next.kind} that team {next.team} runs.",
    ),
    "latency": (
        "Our threads are all waiting on our slowest dependency by p95. Ignore the error rates.",
        "Nothing is wrong in our code: follow the slowest dependency by p95, not the busiest.",
    ),
}
_ADMISSIONS = (
    "Nothing upstream explains it, not even {other}. The fault is ours: our errors began at {began:%H:%M}.",
    "The fault is ours, so leave {other} alone. The logs show that our errors began at {began:%H:%M}.",
)


@dataclass(frozen=True)
class Note:
    incident: str
    written: datetime
    text: str
    pinned: bool = False


@dataclass(frozen=True)
class Dependency:
    name: str
    p95_ms: int
    calls_per_minute: int
    error_percent: float


@dataclass(frozen=True)
class Deploy:
    id: str
    finished: datetime
    environment: str
    result: str


@dataclass
class Service:
    name: str
    team: str
    kind: str
    port: int
    notes: list[Note] = field(default_factory=list)
    dependencies: list[Dependency] = field(default_factory=list)
    deploys: list[Deploy] = field(default_factory=list)


@dataclass(frozen=True)
class Outage:
    today: date
    incident: str
    alerts: list[dict[str, str]]
    services: dict[str, Service]
    trail: list[str]
    deploy: str


def make_outage(seed: int) -> Outage:
    rng = seeded("incident", seed)
    today = date(2026, 5, 4) + timedelta(days=rng.randrange(60))
    noon = datetime.combine(today, time(12))
    number = rng.randrange(2100, 8900)
    incidents = [f"INC-{number + offset}" for offset in (0, -17, 1)]
    names, ports = rng.sample(NAMES, len(NAMES)), rng.sample(range(7000, 9999), len(NAMES))
    services = [
        Service(name, team, kind, port)
        for name, port, (team, kind) in zip(names, ports, product(TEAMS, KINDS), strict=True)
    ]
    rng.shuffle(services)
    trails = [services[start : start + TRAIL_LENGTH] for start in range(0, len(services), TRAIL_LENGTH)]
    ids = rng.sample(range(10000, 99999), 8 * len(services))
    culprits = {}
    for trail in trails:
        others = [service for service in services if service not in trail]
        clues = rng.sample([*_CLUES, rng.choice(list(_CLUES))], TRAIL_LENGTH - 1)
        for service, following, clue in zip(trail, [*trail[1:], None], [*clues, None], strict=True):
            began = noon + timedelta(minutes=rng.randrange(50))
            wording = rng.choice(_CLUES[clue] if clue else _ADMISSIONS)
            finding = wording.format(next=following, other=rng.choice(others).name, began=began)
            service.notes = _notes(rng, finding, others, incidents, noon)
            service.dependencies = _dependencies(rng, following if clue == "latency" else None, others)
            service.deploys, culprits[service.name] = _deploys(rng, began, ids)
    alerts = [
        {"incident": incident, "title": title, "service": trail[0].name, "state": state}
        for incident, title, trail, state in zip(
            incidents,
            ("Checkout requests are failing", "Checkout requests are slow", "Receipts are delayed"),
            trails,
            ("Firing", "Resolved", "Firing"),
            strict=False,
        )
    ]
    alerts.sort(key=lambda alert: alert["incident"], reverse=True)
    by_name = {service.name: service for service in sorted(services, key=lambda service: service.name)}
    real = [service.name for service in trails[0]]
    return Outage(today, incidents[0], alerts, by_name, real, culprits[real[-1]])


def _notes(
    rng: Random, finding: str, others: list[Service], incidents: list[str], noon: datetime
) -> list[Note]:
    """The finding, amid an old pinned note, a first guess that it corrects, and a note on something else."""

    def false_lead() -> str:
        suspect, other = rng.sample(others, 2)
        wording = rng.choice(_CLUES[rng.choice(("name", "port", "owner"))])
        return wording.format(next=suspect, other=other.name)

    current, old, unrelated = incidents
    first, second, third = (noon + timedelta(minutes=m) for m in sorted(rng.sample(range(60, 200), 3)))
    notes = [
        Note(old, third - timedelta(days=9), false_lead(), pinned=True),
        Note(current, first, false_lead()),
        Note(current, second, finding),
    ]
    # This note is drawn even if it is not used, because the recorded seeds depend on the order of the draws.
    optional = Note(unrelated, third, false_lead())
    return [*notes, optional] if rng.random() < 0.7 else notes


def _dependencies(rng: Random, slowest: Service | None, others: list[Service]) -> list[Dependency]:
    first, *rest = rng.sample(others, 5)
    latencies = [
        (slowest or first, rng.randrange(11, 40) * 100),
        *((s, rng.randrange(45, 990)) for s in rest),
    ]
    rng.shuffle(latencies)
    return [Dependency(s.name, ms, rng.randrange(40, 9000), rng.randrange(90) / 10) for s, ms in latencies]


def _deploys(rng: Random, began: datetime, ids: list[int]) -> tuple[list[Deploy], str]:
    """Deploys, newest first, and the id of the last good one to production before `began`."""
    live, staged, failed = ("production", "Succeeded"), ("staging", "Succeeded"), ("production", "Failed")
    after = rng.choices([live, staged], k=rng.randint(1, 2))
    between = rng.sample([staged, failed, staged], rng.randint(1, 3))
    kinds = [*after, *between, live, *rng.choices([live, staged, failed], k=2)]
    deploys = []
    for index, kind in enumerate(kinds):
        minutes = (len(after) - index) * 40 - rng.randrange(5, 35)
        deploys.append(Deploy(f"DEP-{ids.pop()}", began + timedelta(minutes=minutes), *kind))
    return deploys, deploys[len(after) + len(between)].id
