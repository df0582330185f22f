"""The app that docs/django.md starts from: a router's URLs, which end in a slash."""
from django.contrib.auth.views import LogoutView
from django.urls import path
from rest_framework import routers, viewsets

from notes import Note, site_urls
from rest_views import NoteSerializer, Photos
from revisions import Revisions


class Notes(Revisions, viewsets.ModelViewSet):
    queryset = Note.objects.all()
    serializer_class = NoteSerializer


router = routers.SimpleRouter()
router.register("api/notes", Notes)
router.register("api/photos", Photos)
urlpatterns = site_urls + router.urls + [path("logout", LogoutView.as_view(next_page="/login"))]
