"""List the tasks of WebArena-Infinity that pass, or whose verifier breaks, when the page is only opened.

python -m tests.benchmarks.untouched CHECKOUT
"""

import runpy
import sys
from itertools import groupby

from playwright.sync_api import sync_playwright

from bimode.runtime import chromium
from bimode.tasks.suites import load_suite


def outcome(task, origin):
    """In this process, since one of its own for each of 1,620 verifiers takes many minutes."""
    try:
        return "passes" if runpy.run_path(str(task.verifier))["verify"](origin)[0] else "fails"
    except Exception as error:
        return f"breaks: {error!r}"


def main(checkout):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium.find())
        for application, group in groupby(load_suite(checkout), lambda task: task.application):
            tasks = list(group)
            with tasks[0].setup(None) as instance, browser.new_page() as page:
                page.route(lambda url: not url.startswith(instance.origin), lambda route: route.abort())
                with page.expect_response("**/api/state"):
                    page.goto(instance.start_url)
                found = {task.name: outcome(task, instance.origin) for task in tasks}
            print(f"{application.folder.name}: {list(found.values()).count('fails')} of {len(tasks)} fail")
            print(*(f"  {name} {what}\n" for name, what in found.items() if what != "fails"), sep="", end="")


if __name__ == "__main__":
    main(sys.argv[1])
