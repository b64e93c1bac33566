"""Put a page in a tab, and run heredocs on it."""

import re

from tests.modes.driving import browser, printed

REF = r"\[((?:f\d+)?e\d+)\]"


def ref(snapshot, words, nth=0):
    """The ref on the line that has these words."""
    lines = [line for line in snapshot.splitlines()[1:] if words in line]
    return re.search(REF, lines[nth][max(0, lines[nth].find(f'"{words}')) :])[1]


def without_refs(snapshot):
    return re.sub(REF, "[ref]", snapshot)


class Stage:
    def __init__(self, env, site):
        self.env, self.site = env, site

    def run(self, code):
        """The output of Python that must succeed."""
        return printed(self.env, code)

    def attempt(self, code, language="python"):
        return browser(self.env, language, "--max-output=9000000", code=code)

    def show(self, html, then="print(await page.snapshot())"):
        return self.run(f"await page.goto({self.site.add('<!doctype html>' + html)!r})\n{then}")
