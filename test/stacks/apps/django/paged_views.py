"""The notes under each of Django REST Framework's paginations, two to a page."""
from rest_framework import pagination, routers
from rest_framework.response import Response

from notes import site_urls
from rest_views import Notes


class ByPage(pagination.PageNumberPagination):
    page_size = 2


class ByOffset(pagination.LimitOffsetPagination):
    default_limit = 2


class ByCursor(pagination.CursorPagination):
    page_size = 2
    ordering = "id"


class ByLinkHeader(ByPage):
    """A bare array, with the links in a header as GitHub has them."""

    def get_paginated_response(self, data):
        links = {"prev": self.get_previous_link(), "next": self.get_next_link()}
        header = ", ".join(f'<{url}>; rel="{name}"' for name, url in links.items() if url)
        return Response(data, headers={"Link": header} if header else {})


class Filtered(Notes):
    def list(self, request):
        # As behind nginx with "proxy_set_header Host $host", the links that it builds lack the port.
        request.META["HTTP_HOST"] = "127.0.0.1"
        return super().list(request)

    def get_queryset(self):
        notes = super().get_queryset().order_by("id")
        text = self.request.query_params.get("text")
        return notes.filter(text=text) if text else notes


router = routers.SimpleRouter(trailing_slash=False)
paginations = {"notes": None, "page": ByPage, "offset": ByOffset, "cursor": ByCursor, "link": ByLinkHeader}
for name, kind in paginations.items():
    router.register(f"api/{name}", type(name, (Filtered,), {"pagination_class": kind}), basename=name)
urlpatterns = site_urls + router.urls
