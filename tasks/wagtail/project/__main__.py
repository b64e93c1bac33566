"""`build` makes the empty database and the static files. `serve` serves a copy, filled from content.json."""

import json
import os
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import django
import time_machine
import uvicorn
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.management import call_command
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from bimode.tasks.server import Visit
from bimode.tasks.wagtail.content import NOW, ROOT


def build() -> None:
    from wagtail.models import Page

    # There is never an older database to upgrade, so our models' one migration is made here.
    sys.path.append(str(settings.BUILT))
    (settings.BUILT / "generated").mkdir()
    # Django refuses a namespace package that it finds twice, as it does with `.` in PYTHONPATH.
    (settings.BUILT / "generated" / "__init__.py").touch()
    settings.MIGRATION_MODULES = {"centre": "generated.migrations"}
    call_command("makemigrations", "centre")
    call_command("migrate")
    call_command("collectstatic", interactive=False)
    Page.objects.exclude(pk=ROOT).delete()
    Page.objects.update(numchild=1)


def serve() -> None:
    from bimode.tasks.wagtail.project.fill import fill

    port = int(os.environ["BIMODE_PORT"])
    shutil.copy(settings.BUILT / "site.db", settings.FOLDER)
    settings.MEDIA_ROOT.mkdir()
    editor = fill(json.loads(Path("content.json").read_bytes()), port)
    editor.get("/admin/")  # Or the agent's first request would wait for the admin to be imported.
    files = {"/static": settings.STATIC_ROOT, "/media": settings.MEDIA_ROOT}
    mounts = [Mount(path, StaticFiles(directory=folder)) for path, folder in files.items()]
    site = Starlette(routes=[*mounts, Mount("/", ASGIHandler())])

    with (settings.FOLDER / "visits.jsonl").open("w", buffering=1) as log:

        async def logged(scope: Scope, receive: Receive, send: Send) -> None:
            log.write(json.dumps(asdict(Visit.of(scope))) + "\n")
            await site(scope, receive, send)

        # With a Date from before the files were written, a browser would ask for each on every page.
        uvicorn.run(logged, port=port, lifespan="off", ws="none", log_level="warning", date_header=False)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = f"{__package__}.settings"
    django.setup()
    with time_machine.travel(NOW, tick=True):
        {"build": build, "serve": serve}[sys.argv[1]]()
