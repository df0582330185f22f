"""The workbench's document route and the field day's in Django REST Framework, with sessions and CSRF: django_app.py SCRIPT_FOLDER.

It serves from the working folder under Gunicorn, and prints its port.
"""
import socket
import sys
from hashlib import sha256

import django
from django.conf import settings

settings.configure(
    SECRET_KEY="for the benchmark",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "django.db", "CONN_MAX_AGE": None}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
    MIDDLEWARE=[
        "django.middleware.gzip.GZipMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    REST_FRAMEWORK={
        "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    },
)
django.setup()

from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import HttpResponse, JsonResponse
from django.urls import path, re_path
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.static import serve
from gunicorn.app.base import BaseApplication
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.response import Response


class Document(models.Model):
    id = models.TextField(primary_key=True)
    title = models.TextField()
    text = models.TextField()

    class Meta:
        app_label = "bench"
        db_table = "documents"


class DocumentSerializer(serializers.ModelSerializer):
    text = serializers.CharField(trim_whitespace=False)

    class Meta:
        model = Document
        fields = ["id", "title", "text"]
        read_only_fields = ["id"]


@api_view(["GET", "HEAD"])
def me(request):
    return Response({"id": request.user.username})


@api_view(["PUT"])
def document(request, pk):
    serializer = DocumentSerializer(Document.objects.filter(pk=pk).first(), request.data)
    serializer.is_valid(raise_exception=True)
    serializer.save(id=pk)
    return Response(serializer.data)


@login_required
def upload(request):
    digest = sha256()
    while chunk := request.read(2**16):
        digest.update(chunk)
    return JsonResponse({"sha256": digest.hexdigest()}, status=201)


def add_job_write(number, job, content):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO job_writes (number, job, content) VALUES (%s, %s, %s)", [number, job, content])
        return cursor.lastrowid


@api_view(["POST", "PATCH"])
def job_text(request, job=None):
    made = add_job_write(request.data["number"], job, request.data["text"])
    return Response({"id": made, **request.data}, status=201 if request.method == "POST" else 200)


@login_required
def job_photo(request, job):
    return JsonResponse({"id": add_job_write(request.GET["number"], job, request.read())}, status=201)


@ensure_csrf_cookie
def page(request, script):
    login(request, User.objects.get())
    return HttpResponse(f'<!doctype html><script type="module" src="/{script}.js"></script>')


urlpatterns = [
    path("api/me", me),
    path("api/documents/<pk>", document),
    path("api/uploads", upload),
    path("api/jobs", job_text),
    path("api/jobs/<int:job>", job_text),
    path("api/jobs/<int:job>/lines", job_text),
    path("api/jobs/<int:job>/photos", job_photo),
    path("page/<script>", page),
    re_path(r"^(?P<path>[a-z-]+\.js)$", serve, {"document_root": sys.argv[1]}),
]

call_command("migrate", verbosity=0)
connection.cursor().execute("PRAGMA journal_mode = WAL")
with connection.schema_editor() as editor:
    editor.create_model(Document)
User.objects.create_user("bench")
connection.close()
listener = socket.create_server(("127.0.0.1", 0))


class Server(BaseApplication):
    def load_config(self):
        # Connections stay open as long as nginx would keep them.
        values = {"bind": f"fd://{listener.fileno()}", "threads": 4, "keepalive": 75, "loglevel": "warning"}
        for name, value in values.items():
            self.cfg.set(name, value)

    def load(self):
        return get_wsgi_application()


print(listener.getsockname()[1], flush=True)
Server().run()
