"""An account's feed, made from a seed, and the ranking that the task asks for."""

import itertools
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from statistics import fmean
from typing import Literal

from bimode.tasks.site import seeded

Kind = Literal["original", "pinned", "repost", "reply"]

ACCOUNTS = ("Orbit Notes", "Tidepool Lab", "Fernway Maps", "Kiln Journal", "Lumen Field")
OTHERS = ("Quarry Weekly", "Paper Kite Co", "Northlight Data", "Moss and Metric")
OPENINGS = (
    "Field notes on",
    "What we got wrong about",
    "A short thread on",
    "New results from",
    "Revisiting",
)
TOPICS = (
    "the night-sky survey", "our tide gauges", "low-power sensors", "mapping old footpaths",
    "the winter bird count", "open weather data", "repairing the archive", "soil moisture probes",
    "the river camera", "printing field guides",
)  # fmt: skip
ENDINGS = (
    "The details surprised us.", "Charts are coming tomorrow.", "Tell us what we missed.",
    "It took three tries to get right.", "The raw data is free to use.", "Small changes added up.",
)  # fmt: skip


@dataclass(frozen=True)
class Post:
    id: str
    kind: Kind
    author: str
    replying_to: str | None
    text: str
    at: datetime
    views: int
    replies: int
    reposts: int
    likes: int

    @property
    def rate(self) -> float:
        return 100 * (self.replies + self.reposts + self.likes) / self.views


@dataclass(frozen=True)
class Feed:
    account: str
    today: date
    posts: list[Post]

    @property
    def first_day(self) -> date:
        return self.today - timedelta(days=6)

    def week(self) -> list[Post]:
        return [post for post in self.posts if post.kind == "original" and post.at.date() >= self.first_day]


def top_five(posts: Iterable[Post]) -> list[Post]:
    return sorted(posts, key=lambda post: -post.views)[:5]


def handle(name: str) -> str:
    return name.lower().replace(" ", "")


def compact(count: int) -> str:
    for scale, suffix in ((1_000_000, "M"), (1_000, "K")):
        if count >= scale:
            return f"{count / scale:g}{suffix}"
    return str(count)


def make_feed(seed: int) -> Feed:
    feeds = (_draw(seeded("timeline", seed, attempt)) for attempt in itertools.count())
    return next(feed for feed in feeds if _rounds_one_way(top_five(feed.week())))


def _rounds_one_way(top: list[Post]) -> bool:
    """No figure is near a tie, and the average is the same whether or not the rates are rounded first."""
    average = fmean(post.rate for post in top)
    of_rounded = fmean(round(post.rate, 2) for post in top)
    figures = [average, of_rounded, *(post.rate for post in top)]
    return round(average, 2) == round(of_rounded, 2) and all(abs(x * 100 % 1 - 0.5) > 0.03 for x in figures)


def _draw(rng: random.Random) -> Feed:
    account = rng.choice(ACCOUNTS)
    today = date(2026, 4, 1) + timedelta(days=rng.randrange(200))
    start = datetime.combine(today - timedelta(days=6), time())
    ids = iter(rng.sample(range(7_100_000, 7_999_999), 200))
    texts = iter(rng.sample(list(itertools.product(OPENINGS, TOPICS, ENDINGS)), 200))

    def post(kind: Kind, minutes: int, views: int) -> Post:
        replies, reposts, likes = (
            _as_shown(round(views * rng.uniform(*share)))
            for share in ((0.001, 0.006), (0.003, 0.015), (0.015, 0.07))
        )
        other = rng.choice(OTHERS)
        return Post(
            id=str(next(ids)),
            kind=kind,
            author=other if kind == "repost" else account,
            replying_to=handle(other) if kind == "reply" else None,
            text="{} {}. {}".format(*next(texts)),
            at=start + timedelta(minutes=minutes),
            views=views,
            replies=replies,
            reposts=reposts,
            likes=likes,
        )

    day = 24 * 60
    week = range(90, 6 * day + 11 * 60)
    kinds: list[Kind] = ["original", "original", "original", "repost", "reply"]
    moments = [*rng.sample(week, rng.randint(44, 54)), *rng.sample(range(-12 * day, -90), 70)]
    posts = [
        post(rng.choice(kinds), minutes, _as_shown(int(10 ** rng.uniform(2.5, 4.4)))) for minutes in moments
    ]
    # These outrank all the rest. One is the week's very first post, so stopping early loses it.
    leaders = iter(rng.sample(range(30_000, 140_000, 100), 5))
    posts += [post("original", rng.choice(week), next(leaders)) for _ in range(4)]
    posts.append(post("original", rng.randint(5, 55), next(leaders)))
    decoys = iter(rng.sample(range(150_000, 400_000, 1000), 3))
    posts.append(post("repost", rng.choice(week), next(decoys)))
    posts.append(post("reply", rng.choice(week), next(decoys)))
    posts.append(post("original", -rng.randint(5, 55), next(decoys)))
    posts.sort(key=lambda each: each.at, reverse=True)
    # A repost shows its original's date, so one old date does not mean that the week is over.
    old = post("repost", -rng.randint(20 * day, 40 * day), rng.randrange(2_000, 20_000, 100))
    posts.insert(rng.randint(8, 20), replace(old, text=f"From the archive: {old.text}"))
    pinned = post("pinned", -rng.randint(45 * day, 80 * day), rng.randrange(1_100_000, 2_900_000, 100_000))
    return Feed(account, today, [pinned, *posts])


def _as_shown(count: int) -> int:
    """Rounded to what `compact` shows, so that the page hides no digit that the answer needs."""
    return count if count < 1_000 else round(count, -2)
