"""What every bundled site is built on. `SiteTask(MySite)` turns a folder like this into a `Task`:

site.py       a subclass of `Site`: its seeded data, routes and checks
prompt.md     a Jinja template that sees `start_url` and whatever `Site.given` returns
templates/    Jinja pages, which may extend "base.html"
static/       served at /static/; this package's own are at /shared/
solutions/    python.py, javascript.js or KIND.sh, in steps
"""

from bimode.tasks.site.base import Site, SiteTask, seeded
from bimode.tasks.site.listings import find, page_of, suggest

__all__ = ["Site", "SiteTask", "find", "page_of", "seeded", "suggest"]
