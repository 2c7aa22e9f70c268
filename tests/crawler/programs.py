"""Real programs on loopback, for the crawl to meet."""

import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from tests.crawler.sites import Reply
from tests.processes import wait_for

DOCSIFY = "docsify@4.13.1"

DJANGO = """
import sys
import django
from django.conf import settings
from django.core.management import call_command

parts = ["admin", "auth", "contenttypes", "sessions", "messages"]
processors = ["django.contrib.auth.context_processors.auth", "django.contrib.messages.context_processors.messages"]
settings.configure(
    SECRET_KEY="for a test", ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=__name__, STATIC_URL="/static/",
    SESSION_COOKIE_AGE=5,
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "django.db"}},
    INSTALLED_APPS=[f"django.contrib.{part}" for part in parts],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[{
        "BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True,
        "OPTIONS": {"context_processors": [*processors, "django.template.context_processors.request"]},
    }],
)
django.setup()
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.urls import path

urlpatterns = [path("admin/", admin.site.urls)]
call_command("migrate", verbosity=0)
User.objects.create_superuser("admin", password=sys.argv[2])
Group.objects.bulk_create(Group(name=f"Group {number}") for number in range(int(sys.argv[3])))
call_command("runserver", sys.argv[1], "--noreload")
"""


@contextmanager
def _serving(folder, command):
    """`command` is a function of the port. Gives the URL, and what the program prints is in the file "log"."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_up():
        assert process.poll() is None, (folder / "log").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with (folder / "log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-u", *command(port)], cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(is_up)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def datasette(folder, rows):
    """Serves the table /shop/items, with `id` and `name`."""
    with closing(sqlite3.connect(folder / "shop.db")) as database, database:
        database.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT, kind TEXT)")
        database.executemany("INSERT INTO items VALUES (?, ?, ?)", [(n, f"Item {n}", "ab"[n % 2]) for n in range(rows)])
    return _serving(folder, lambda port: ["-m", "datasette", "shop.db", "--host", "127.0.0.1", "--port", str(port)])


def django_admin(folder, password, groups):
    """Its sessions last five seconds."""
    return _serving(folder, lambda port: ["-c", DJANGO, f"127.0.0.1:{port}", password, str(groups)])


def docsify_pages():
    """For a `Site`."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is absent")
    files = {
        "/README.md": "# Home\nWelcome home.",
        "/guide.md": "# Guide\n## Install\nRun it.\n\n[More](deep/more.md)",
        "/deep/more.md": "# More\nThe end.",
        "/_sidebar.md": "- [Home](/)\n- [Guide](guide.md)",
    }
    settings = "<script>$docsify = {loadSidebar: true, subMaxLevel: 2}</script>"
    return (
        {path: Reply(text, type="text/markdown") for path, text in files.items()}
        | {"/": f'<div id="app"></div>{settings}<script src="/d.js"></script>'}
        | {"/d.js": Reply(_docsify_script(), type="text/javascript")}
    )


def _docsify_script():
    """From the npm registry, the first time."""
    cache = Path.home() / ".cache" / "flow-tests"
    archive = cache / f"{DOCSIFY.replace('@', '-')}.tgz"
    if not archive.exists():
        if not shutil.which("npm"):
            pytest.skip("npm is absent, so docsify cannot be fetched")
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run(["npm", "pack", "--silent", DOCSIFY], cwd=cache, check=True, capture_output=True)
    with tarfile.open(archive) as package:
        return package.extractfile("package/lib/docsify.min.js").read()
