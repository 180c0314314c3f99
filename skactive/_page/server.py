"""The page's web server: who may make requests, and which ones there are."""

import inspect
import ipaddress
import logging
import mimetypes
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from types import NoneType
from typing import Any, get_args
from urllib.parse import quote, urlsplit

import waitress
from flask import Flask, Response, abort, request
from waitress import wasyncore
from werkzeug.exceptions import HTTPException

from skactive._page import classes
from skactive._page.job import Person, Refusal, read_name
from skactive._page.views import Site, Views

# Browsers keep a person's name for each port, so the same one is tried first every time.
_USUAL_PORT = 8765
_THREADS = 8
_LARGEST_REQUEST = 5_000_000  # The start screen sends the names of up to 1,000 columns.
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


class Server:
    """Serves from the moment it is made. `url` holds the token that every request needs."""

    def __init__(self, site: Site, host: str, port: int | None) -> None:
        listener = _listen(host, port)
        bound, port = listener.getsockname()[:2]
        address, token = ipaddress.ip_address(bound), secrets.token_urlsafe(24)
        self.is_shared = not address.is_loopback
        machine = socket.gethostname().lower()
        names = {"localhost", host.lower()}
        if self.is_shared:
            names |= {machine, f"{machine}.local"}
        name = machine if address.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{port}/?token={token}"

        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a short queue is no news
        self._channels: dict = {}
        self._server = waitress.create_server(
            make_app(site, token, names, is_shared=self.is_shared),
            map=self._channels,
            sockets=[listener],
            threads=_THREADS,
            connection_limit=500,
            max_request_body_size=_LARGEST_REQUEST,
        )
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()

    def open_browser(self) -> None:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[self.url], daemon=True).start()

    def close(self) -> None:
        """Finish the requests that are under way, and free the port."""
        self._server.task_dispatcher.shutdown()
        # The server's own thread must close the sockets, and may do so before this call returns.
        with suppress(OSError):
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._channels))
        self._thread.join(timeout=5)


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, _USUAL_PORT if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(host, 0)
        raise OSError(f"Cannot listen on {host}, port {port}: {error}") from error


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

    _add_routes(app, site)
    return app


def _is_ours(host: str, names: set[str], is_shared: bool) -> bool:
    # Another site can point its own name at this machine, but cannot pass for an address.
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name in names or ipaddress.ip_address(name).is_loopback or is_shared
    except ValueError:
        return False


def _add_routes(app: Flask, site: Site) -> None:
    @app.get("/")
    @app.get("/settings")
    def page() -> Response:
        is_labeling = site.is_open and request.path == "/"
        return app.send_static_file("index.html" if is_labeling else "start.html")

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
