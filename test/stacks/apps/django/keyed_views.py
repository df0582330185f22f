"""Views for the middleware of docs/idempotency-keys.md, which a test can hold and watch."""
import os
import time
from hashlib import sha256

from django.contrib.auth.models import Group
from django.http import JsonResponse, StreamingHttpResponse
from django.urls import path

from rest_views import urlpatterns


def mark_arrivals(get_response):
    def middleware(request):
        if "Arrival" in request.headers:
            open(request.headers["Arrival"], "w").close()
        return get_response(request)

    return middleware


def groups(request):
    """Each effect is a row in a table that Django makes in any database."""
    if request.method == "GET":
        return JsonResponse([group.name.split()[0] for group in Group.objects.order_by("id")], safe=False)
    if not request.POST.get("name"):
        return JsonResponse({"name": "This field is required."}, status=400)
    group = Group.objects.create(name=f"{request.POST['name']} {time.time_ns()}")
    open("running", "w").close()
    while os.path.exists("hold"):
        time.sleep(0.01)
    if os.path.exists("throw"):
        os.remove("throw")
        raise RuntimeError("The mail server is down.")
    if "stream" in request.POST:
        return StreamingHttpResponse(iter(["[1,", "2]"]))
    files = [sha256(file.read()).hexdigest() for file in request.FILES.values()]
    response = JsonResponse({"id": group.id, "files": files}, status=201, headers={"ETag": '"1"'})
    response.set_cookie("renewed", "secret")
    return response


urlpatterns = urlpatterns + [path("api/groups", groups)]
