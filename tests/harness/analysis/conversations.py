"""Made-up conversations whose usage follows from their text. No model played them."""

from bimode.harness.episode.counting import count
from bimode.harness.providers.prices import Prices
from bimode.harness.record import Call, Episode, Manifest, Round, Usage
from bimode.harness.storage.folder import RunFolder

MODEL = "claude-sonnet-4-6"
"""A million tokens cost $3 as input, $0.30 from the cache, and $15 as output."""


def conversation(outputs=(400, 400), first=1000, written=50, caches=True, **fields):
    """A call for each of `outputs`, which are in tokens. A cache holds all of the request before."""
    calls, requests, context, before = [], [], first, 0
    for at, size in enumerate([*outputs, None]):
        cached = before if caches else 0
        requests.append(Usage(input_tokens=context, cached_tokens=cached, output_tokens=written, model=MODEL))
        if size is not None:
            arguments = {"command": f"step {at} ".ljust(3 * written, "#")}
            calls.append(Call(tool="shell", arguments=arguments, output=f"{at:04}" * size, request=at))
            context, before = context + written + size, context
    return counted(**({"calls": calls, "requests": requests} | fields))


def counted(**fields):
    about = {"task": "shop", "seed": 1, "arm": "new", "agent": "synthetic", "source": "live", "success": 1}
    episode = Episode(**(about | {"model": MODEL} | fields))
    episode.requests = [Prices({}).priced(request) for request in episode.requests]
    count(episode, journalled=bool(episode.journal))
    return episode


def with_rounds(*steps, **fields):
    """Each step is a round's code and output, and then its status unless that is `ok`."""
    calls = [Call(tool="shell", arguments={"command": code}, output=output) for code, output, *_ in steps]
    journal = [
        Round(code=code, status=[*more, "ok"][0], call=at) for at, (code, _, *more) in enumerate(steps)
    ]
    return counted(calls=calls, journal=journal, **fields)


def write_arms(path, seeds=8, **arms):
    """Each arm is a function from an episode's `arm` and `seed` to that episode."""
    folder = RunFolder(path)
    episodes = [make(arm=arm, seed=seed) for arm, make in arms.items() for seed in range(1, seeds + 1)]
    plan, config = [each.key for each in episodes], {"baseline": next(iter(arms))}
    folder.write_manifest(Manifest(created="2026-01-01T00:00:00Z", plan=plan, config=config))
    for episode in episodes:
        folder.write_episode(episode)
    return path
