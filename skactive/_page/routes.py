"""The requests that the page makes, and who may make them."""

import inspect
import ipaddress
import mimetypes
import secrets
from collections.abc import Callable
from contextlib import suppress
from types import NoneType
from typing import Any, get_args
from urllib.parse import quote, urlsplit

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from skactive._page import classes
from skactive._page.job import Person, Refusal, read_name
from skactive._page.site import Site
from skactive._page.views import Views

_LONGEST_BROWSER = 64
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# The Windows registry may call scripts plain text, and browsers then refuse them.
mimetypes.add_type("text/javascript", ".js")


def make_app(site: Site, token: str, names: set[str], *, is_shared: bool) -> Flask:
    """Return the page's web application.

    It answers to `names`, to loopback addresses and, if it is shared, to any address.
    """
    app = Flask(__name__)

    @app.before_request
    def guard() -> None:
        if not _is_ours(request.host, names, is_shared):
            abort(403, "This server does not go by that name. Use the link that it printed.")
        if request.origin and request.origin.partition("://")[2] != request.host:
            abort(403, "Other sites may not use this page.")
        given = request.args.get("token", "").encode()
        # The page's own scripts and styles are public, and hold nothing of the job.
        if request.endpoint != "static" and not secrets.compare_digest(given, token.encode()):
            abort(
                403, "This link is incomplete or out of date. Open the one that was last printed."
            )

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return Response(error.description, error.code, mimetype="text/plain")
        if not isinstance(error, Refusal | OSError):  # A full disk needs no traceback.
            app.logger.error("A request from the labeling page failed.", exc_info=error)
        message = str(error).encode("utf-8", "replace")
        return Response(message, 409 if isinstance(error, Refusal) else 500, mimetype="text/plain")

    _add_pages(app, site)
    _add_calls(app, site)
    return app


def _is_ours(host: str, names: set[str], is_shared: bool) -> bool:
    # Another site can point its own name at this machine, but cannot pass for an address.
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in names or ipaddress.ip_address(name).is_loopback or is_shared
    except ValueError:
        return False


def _add_pages(app: Flask, site: Site) -> None:
    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html" if site.is_open else "start.html")

    @app.get("/settings")
    def settings() -> Response:
        return app.send_static_file("start.html")

    @app.get("/thumbnail")
    def thumbnail() -> Response:
        found = site.thumbnail(*(request.args.get(name, -1, int) for name in ("row", "column")))
        return Response(found or abort(404, "No such picture."), mimetype="image/jpeg")

    @app.get("/picture")
    def picture() -> Response:
        desk = site.views.desk
        row_id, field = desk.row_id(request.args["key"]), request.args.get("field", -1, int)
        found = desk.job.picture(row_id, field)
        return Response(found or abort(404, "No such picture."), mimetype="image/jpeg")


def _add_calls(app: Flask, site: Site) -> None:
    @app.post("/api/preview")
    def preview() -> dict:
        return site.preview(_sent("reading", dict, NoneType))

    @app.post("/api/start")
    def start() -> dict:
        site.start(_sent("choices", dict))
        return {}

    @app.post("/api/download")
    def download() -> Response:
        name, content = site.views.desk.job.download(_sent("what", str))
        headers = {"File-Name": quote(name, errors="replace"), "Content-Disposition": "attachment"}
        return Response(content, mimetype="application/octet-stream", headers=headers)

    @app.post("/api/quality")
    def quality() -> dict:
        return site.views.desk.job.quality()

    @app.post("/api/<any(history, find, disputes):name>")
    def listing(name: str) -> dict:
        return _call_with_sent(getattr(site.views, name))

    @app.post("/api/<name>")
    def change(name: str) -> dict:
        """Make one change, and reply with the new state and with whatever the change has to say."""
        views = site.views
        desk, make = views.desk, _changes(views).get(name) or abort(404, "No such call.")
        who = read_name(_sent("name", str)), _sent("browser", str)[:_LONGEST_BROWSER]
        with desk.changed:
            person = desk.person(*who)
            reply = _call_with_sent(make, person)
            # In a review, open the first of the rows to come that nobody else has open.
            for key in _sent("next", list, NoneType) or ():
                with suppress(Refusal):
                    desk.open(person, str(key))
                    break
            return views.state(person, has_written=name == "answer") | (reply or {})


def _changes(views: Views) -> dict[str, Callable]:
    """Return by name what a person can do."""
    desk = views.desk

    def change_classes(person: Person, action: str) -> dict:
        change = classes.CHANGES.get(action) or abort(400, "The request has no valid action.")
        with desk.record.step(person.browser):
            reply = _call_with_sent(change, desk.job, person.name)
        desk.wake()
        return reply

    def act(person: Person, action: str, value: float | int | dict | None) -> None:
        desk.job.act(action, value)

    return {
        "state": lambda person: None,
        "answer": desk.answer,
        "later": desk.put_off,
        "open": desk.open,
        "note": desk.note,
        "undo": views.undo,
        "class": change_classes,
        "act": act,
    }


def _call_with_sent(function: Callable, *given: Any) -> Any:
    """Call a function, taking its further arguments from the request, by their names.

    Each must have exactly one of the types in its annotation.
    """
    further = list(inspect.signature(function).parameters.values())[len(given) :]
    sent = (_sent(it.name, *get_args(it.annotation) or [it.annotation]) for it in further)
    return function(*given, *sent)


def _sent(name: str, *kinds: type) -> Any:
    """Return a value of the request. One that may be None may also be left out."""
    body = request.get_json()
    if not isinstance(body, dict) or type(body.get(name)) not in kinds:
        abort(400, f"The request has no valid {name}.")
    return body.get(name)
