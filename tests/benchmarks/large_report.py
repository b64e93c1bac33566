"""Time the report of 10,000 made-up episodes: building it, and opening it in Chromium.

Run from the checkout: python -m tests.benchmarks.large_report
"""

import base64
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from bimode.harness.record import Call, Manifest, Round, Usage
from bimode.harness.storage.folder import RunFolder
from bimode.runtime import chromium
from tests.harness.analysis.synthetic import episode, rows

CODE = """await page.goto("http://shop.test/items/{0}")
for row in await page.locator("tr").all():
    print(await row.inner_text(), {0})"""


def write_large_run(folder):
    """Every round's code is different, so no cache helps. Each call prints 1 KB; a screenshot is 20 KB."""
    draw = random.Random(0)
    words = [draw.randbytes(3).hex() for _ in range(500)]
    screenshot = base64.b64encode(draw.randbytes(20_000)).decode()
    folder.write_manifest(Manifest(created="2026-01-01T00:00:00Z"))
    (folder.path / "episodes").mkdir()
    for row in rows({"repl": 0.6, "heredoc": 0.4}, seeds=1250):
        codes = [CODE.format(draw.random()) for _ in range(row["rounds"])]
        calls = [
            Call(tool="shell", arguments={"command": code}, output=" ".join(draw.choices(words, k=150)))
            for code in codes
        ]
        requests = [
            Usage(input_tokens=2000 + 400 * at, cached_tokens=400 * at, output_tokens=60)
            for at in range(len(calls) + 1)
        ]
        journal = [Round(code=code, call=at) for at, code in enumerate(codes)]
        if draw.random() < 0.3:
            journal[0].status = "error"
            calls[0].output += f"\nKeyError: {draw.random()}"
        used = {
            "input_tokens": sum(each.input_tokens for each in requests),
            "output_tokens": 60 * len(requests),
        }
        parts = {"calls": calls, "journal": journal, "requests": requests, "screenshot": screenshot}
        made = episode(row | parts | used | {"tokens": sum(used.values())})
        folder.episode_path(made.key).write_text(made.model_dump_json())


def main():
    with tempfile.TemporaryDirectory() as path:
        write_large_run(RunFolder(Path(path)))
        start = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("bimode"), "report", path], check=True, capture_output=True
        )
        built, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        page_file = Path(path, "report.html")
        peak = used.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        print(f"Built in {built:.1f} s ({used.ru_utime + used.ru_stime:.1f} s of CPU, {peak} MiB at most)")
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium.find()).new_page()
            start = time.perf_counter()
            page.goto(page_file.as_uri())
            page.wait_for_selector("#viewer pre.input")
            print(f"{page_file.stat().st_size / 1e6:.0f} MB, open in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
