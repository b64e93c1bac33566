"""Wagtail's own defaults, less autosave and everything that would ask another host."""

import os
import secrets
from pathlib import Path

FOLDER = Path(os.environ["BIMODE_APP_DIR"])
BUILT = Path(os.environ["BIMODE_BUILT"])

SECRET_KEY = secrets.token_hex()
ALLOWED_HOSTS = ["127.0.0.1"]
INSTALLED_APPS = [
    f"{__package__}.apps.Centre",
    *(f"wagtail.{app}" for app in "contrib.forms contrib.redirects embeds sites users snippets".split()),
    *(f"wagtail.{app}" for app in "documents images search admin".split()),
    *"wagtail modelcluster taggit django_filters".split(),
    *(f"django.contrib.{app}" for app in "auth contenttypes sessions messages staticfiles".split()),
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "wagtail.contrib.redirects.middleware.RedirectMiddleware",
]
_PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": _PROCESSORS},
    }
]
# The editor may save and ping at once. A deferred transaction would fail there, and not wait its turn.
_SQLITE = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA synchronous=OFF"}
DATABASES = {
    "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER / "site.db", "OPTIONS": _SQLITE}
}
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
ROOT_URLCONF = f"{__package__}.urls"
TIME_ZONE = "UTC"
STATIC_URL, STATIC_ROOT = "/static/", BUILT / "static"
MEDIA_URL, MEDIA_ROOT = "/media/", FOLDER / "media"
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"

WAGTAIL_SITE_NAME = "Tern House"
WAGTAILADMIN_BASE_URL = f"http://127.0.0.1:{os.environ.get('BIMODE_PORT', 80)}"
WAGTAILSEARCH_BACKENDS = {"default": {"BACKEND": "wagtail.search.backends.database"}}
# An autosave that crosses a click on Publish ends in a conflict, so the machine's load would decide episodes.
WAGTAIL_AUTOSAVE_INTERVAL = 0
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
WAGTAILEMBEDS_FINDERS: list[object] = []
