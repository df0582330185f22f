import os
import signal

from django.contrib.auth.views import LoginView
from django.db import models
from django.urls import path, re_path
from django.views.decorators.http import condition
from django.views.static import serve


def after_commit():
    if os.path.exists("crash"):
        os.remove("crash")
        os.kill(os.getpid(), signal.SIGKILL)
    if os.path.exists("throw"):
        os.remove("throw")
        raise RuntimeError("The mail server is down.")


class Note(models.Model):
    title = models.TextField()
    text = models.TextField()
    version = models.IntegerField(default=0)

    class Meta:
        app_label = "notes"
        db_table = "notes"
        managed = False

    def save(self, **options):
        self.version += 1
        super().save(**options)
        after_commit()

    def delete(self):
        super().delete()
        after_commit()


class Photo(models.Model):
    note = models.IntegerField()
    name = models.TextField()
    sha256 = models.TextField()

    class Meta:
        app_label = "notes"
        db_table = "photos"
        managed = False


def etag_of(request, pk, **_):
    note = Note.objects.filter(pk=pk).first()
    return note and str(note.version)


# Django adds the ETag to the answer of a read only, so a write's answer has none.
conditional = condition(etag_func=etag_of)

site_urls = [
    path("login", LoginView.as_view()),
    re_path(r"^(?P<path>\w+\.(?:html|js))$", serve, {"document_root": "public"}),
]
