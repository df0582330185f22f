from hashlib import sha256

from django.utils.decorators import method_decorator
from rest_framework import routers, serializers, viewsets

from notes import Note, Photo, conditional, site_urls


class NoteSerializer(serializers.ModelSerializer):
    class Meta:
        model = Note
        fields = ["id", "title", "text"]


# The framework has no ETags of its own. Django's decorator adds them.
@method_decorator(conditional, name="retrieve")
@method_decorator(conditional, name="update")
@method_decorator(conditional, name="destroy")
class Notes(viewsets.ModelViewSet):
    queryset = Note.objects.all()
    serializer_class = NoteSerializer


class PhotoSerializer(serializers.ModelSerializer):
    file = serializers.FileField(write_only=True)

    class Meta:
        model = Photo
        fields = ["id", "note", "file"]

    def create(self, data):
        file = data["file"]
        return Photo.objects.create(note=data["note"], name=file.name, sha256=sha256(file.read()).hexdigest())


class Photos(viewsets.ModelViewSet):
    queryset = Photo.objects.all()
    serializer_class = PhotoSerializer


router = routers.SimpleRouter(trailing_slash=False)
router.register("api/notes", Notes)
router.register("api/photos", Photos)
urlpatterns = site_urls + router.urls
