"""A company's job openings and a fictional applicant, made from a seed."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from bimode.tasks.site import seeded

TEAM = "Cloud Infrastructure"
CITY = "San Francisco, CA"
FULL_TIME = "Full-time"
ROLES = {
    TEAM: ("Cloud Infrastructure Engineer", "Site Reliability Engineer", "Cloud Platform Engineer"),
    "Data Infrastructure": ("Data Infrastructure Engineer", "Analytics Engineer"),
    "Design": ("Product Designer", "Design Researcher"),
    "Product Engineering": ("Backend Engineer", "Frontend Engineer", "Mobile Engineer"),
    "Sales": ("Account Executive, Cloud Infrastructure", "Solutions Architect"),
    "Security": ("Cloud Security Engineer", "Detection Engineer"),
}
OFFICES = ("Austin, TX", "New York, NY", "Remote, US", "San Diego, CA", CITY, "South San Francisco, CA")
HOMETOWNS = (
    "Columbus, GA", "Columbus, OH", "Portland, ME", "Portland, OR", "Richmond, CA", "Richmond, VA",
    "Springfield, IL", "Springfield, MA", "Springfield, MO",
)  # fmt: skip
EXPERIENCE = {"0-2 years": (1, 2), "3-5 years": (3, 5), "6-9 years": (6, 9), "10 or more years": (10, 16)}


@dataclass(frozen=True)
class Job:
    id: str
    title: str
    team: str
    location: str
    kind: str
    posted: date
    closes: date
    salary: int


@dataclass(frozen=True)
class Applicant:
    first_name: str
    last_name: str
    email: str
    phone: str
    city: str
    years: int
    needs_sponsorship: bool


@dataclass(frozen=True)
class Board:
    today: date
    jobs: list[Job]
    applicant: Applicant

    def is_open(self, job: Job) -> bool:
        return job.closes >= self.today

    def wanted(self) -> Job:
        (job,) = (
            job
            for job in self.jobs
            if (job.team, job.location, job.kind) == (TEAM, CITY, FULL_TIME) and self.is_open(job)
        )
        return job


def make_board(seed: int) -> Board:
    rng = seeded("job-application", seed)
    today = date(2026, 3, 1) + timedelta(days=rng.randrange(240))
    ids = iter(rng.sample(range(10_000, 100_000), 80))

    def job(team: str, location: str, age: int) -> Job:
        return Job(
            id=f"JR-{next(ids)}",
            title=rng.choice(("", "Senior ", "Staff ")) + rng.choice(ROLES[team]),
            team=team,
            location=location,
            kind=FULL_TIME,
            posted=today - timedelta(days=age),
            closes=today + timedelta(days=rng.randint(5, 45)),
            salary=rng.randrange(130_000, 220_000, 5_000),
        )

    wanted = job(TEAM, CITY, rng.randint(25, 50))

    def twin(team: str = TEAM, location: str = CITY) -> Job:
        """Has the wanted job's title and is newer, so that it is listed first."""
        return replace(job(team, location, rng.randint(8, 24)), title=wanted.title)

    places = [(team, office) for team in ROLES for office in OFFICES if (team, office) != (TEAM, CITY)]
    jobs = [
        wanted,
        twin(location="South San Francisco, CA"),
        twin(location="San Diego, CA"),
        twin(team="Data Infrastructure"),
        replace(twin(), kind="Contract"),
        replace(twin(), closes=today - timedelta(days=rng.randint(1, 6))),
        *(job(*rng.choice(places), rng.randint(1, 60)) for _ in range(rng.randint(60, 70))),
    ]
    applicant = Applicant(
        first_name="Robin",
        last_name="Sample",
        email=f"robin.sample{rng.randint(10, 99)}@example.com",
        phone=f"(415) 555-01{rng.randint(10, 99)}",
        city=rng.choice(HOMETOWNS),
        years=rng.randint(*rng.choice(list(EXPERIENCE.values()))),
        needs_sponsorship=rng.random() < 0.5,
    )
    return Board(today, sorted(jobs, key=lambda each: each.posted, reverse=True), applicant)
