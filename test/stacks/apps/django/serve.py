"""Serves the URLs of one module beside this file: serve.py PORT MODULE.

The working folder may hold more modules, and a settings.py that changes the settings below.
"""
import os
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

port, urls = sys.argv[1:]
FORM = '<!doctype html><title>%s</title><form method="post" action="%s">{%% csrf_token %%}%s</form>'
TEMPLATES = {
    "registration/login.html": FORM % ("Sign in", "/login", "{{ form }}"),
    "new.html": FORM % ("New note", "/api/form", '<input name="title"><button>Save</button>'),
}

values = dict(
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=urls,
    LOGIN_URL="/login",
    LOGIN_REDIRECT_URL="/app.html",
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "notes.db"}},
    INSTALLED_APPS=[
        "django.contrib.auth",
        "django.contrib.contenttypes",
        "django.contrib.sessions",
        "rest_framework",
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    STATIC_URL="/static/",
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "OPTIONS": {
                "loaders": [
                    ("django.template.loaders.locmem.Loader", TEMPLATES),
                    "django.template.loaders.app_directories.Loader",
                ]
            },
        }
    ],
    REST_FRAMEWORK={"DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"]},
)
sys.path.append(os.getcwd())
if Path("settings.py").exists():
    exec(Path("settings.py").read_text(), {}, values)
settings.configure(**values)
django.setup()

from django.contrib.auth.models import User

for models in Path().glob("*/models.py"):
    call_command("makemigrations", models.parent.name, verbosity=0)
call_command("migrate", verbosity=0)
if not User.objects.exists():
    for name in ("ann", "bob"):
        User.objects.create_user(name, password="secret")
call_command("runserver", f"127.0.0.1:{port}", use_reloader=False)
