"""Time a model request through the proxy against the same request sent directly, interleaved in one run.

python -m tests.benchmarks.proxy [ROUNDS]
"""

import json
import multiprocessing
import random
import sys
from collections import defaultdict
from statistics import median

import httpx2
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route as Path

from bimode.harness.providers.account import Bill
from bimode.harness.providers.prices import Prices
from bimode.harness.providers.proxy import ModelProxy
from bimode.harness.providers.services import Route
from bimode.harness.providers.upstream import Upstream
from bimode.tasks.server import serve
from tests.benchmarks.speed import timed

MODEL = "gpt-5.6-sol"
MOST_ADDED_MS = 10
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
CASES = {  # The messages of 4 KB in a request, and the events in its reply.
    "20 KB, a whole reply": (5, 0),
    "400 KB, a whole reply": (100, 0),
    "20 KB, a stream of 100 events": (5, 100),
    "400 KB, a stream of 100 events": (100, 100),
}


async def complete(request):
    await request.body()
    events, last = int(request.query_params["events"]), {"finish_reason": "stop"}
    if not events:
        whole = {"model": MODEL, "choices": [last | {"message": {"content": "word " * 100}}], "usage": USAGE}
        return Response(json.dumps(whole), media_type="application/json")
    chunks = [{"model": MODEL, "choices": [{"delta": {"content": "word "}}]}] * (events - 1)
    chunks.append({"model": MODEL, "choices": [last], "usage": USAGE})
    lines = [*map(json.dumps, chunks), "[DONE]"]
    return Response("".join(f"data: {line}\n\n" for line in lines), media_type="text/event-stream")


def serve_model(pipe):
    with serve(Starlette(routes=[Path("/v1/chat/completions", complete, methods=["POST"])])) as site:
        pipe.send(f"{site.origin}/v1")
        pipe.recv()


def serve_proxy(pipe, base_url):
    upstream = Upstream(f"openai:{MODEL}", Prices({}), 10)
    with ModelProxy(Route("openai", MODEL, base_url, "KEY", "dummy"), upstream, bill := Bill()) as proxy:
        pipe.send(proxy.url())
        pipe.recv()
    assert bill.cost_usd, "The proxy did not price the requests."


def started(target, *args):
    """Each is a process of its own, as in an episode."""
    ours, its = multiprocessing.Pipe()
    process = multiprocessing.Process(target=target, args=(its, *args), daemon=True)
    process.start()
    return process, ours, ours.recv()


def ask(client, url, body):
    assert b"stop" in client.post(url, content=body).content


def main(rounds):
    model = started(serve_model)
    proxy = started(serve_proxy, model[2])
    times, order = defaultdict(list), random.Random(0)
    with httpx2.Client(trust_env=False) as client:
        for name, (messages, events) in CASES.items():
            said = [{"role": "user", "content": "text" * 1000}] * messages
            body = json.dumps({"model": MODEL, "messages": said, "stream": bool(events)}).encode()
            for _ in range(rounds):
                for url in order.sample([model[2], proxy[2]], 2):
                    times[name, url].append(
                        timed(ask, client, f"{url}/chat/completions?events={events}", body)[0]
                    )
    for process, pipe, _ in (proxy, model):
        pipe.send("stop")
        process.join()
        assert process.exitcode == 0
    print("\n| Median ms | Direct | Through the proxy | Added |\n|---|---|---|---|")
    added = []
    for name in CASES:
        direct, through = (median(times[name, url]) for url in (model[2], proxy[2]))
        print(f"| {name} | {direct:.1f} | {through:.1f} | {through - direct:.1f} |")
        added.append(through - direct)
    if max(added) > MOST_ADDED_MS:
        print(f"\nThat is more than the {MOST_ADDED_MS} ms that the proxy may add.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
