"""Put a page in a tab, and run heredocs on it."""

import re

from tests.modes.driving import browser, printed

REF = r"\[((?:f\d+)?e\d+)\]"


def ref(snapshot, words, nth=0):
    """On the line that has these words, the first ref after them, or else the last before them."""
    line = [line for line in snapshot.splitlines()[1:] if words in line][nth]
    before, _, after = line.partition(f'"{words}' if f'"{words}' in line else words)
    return (re.findall(REF, after) or re.findall(REF, before)[-1:])[0]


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
