"""A viser server that keeps to its own page: one port, no other origins and no share link.

viser draws the picture. The rest of the page is the studio's own, and has a socket of its own on the same port.
viser has no settings for these, so this file alone reaches into it, and its version is pinned.
"""

import contextlib
import io
import ipaddress
import logging
import socket
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import viser
import websockets.asyncio.server
from viser import _messages
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array
from maskmime.studio.pages import PART_BYTES, Pages

_PAGE = Path(__file__).with_name("page")
_TYPES = {".js": "text/javascript", ".css": "text/css"}
_QUIET = logging.Logger(__name__, logging.CRITICAL)
"""Browsers open connections that they never use, each of which would print a failed handshake."""
_POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; form-action 'none'; frame-ancestors 'none'"


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"--port must be from 0 to 65535, not {port}")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(f"cannot listen on port {port} of {host}: {reason}; give another --port or --host") from error


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def refusal(request: Request, names: set[str]) -> str | None:
    """Why a request is not from the studio's own page, if it is not."""
    hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
    try:
        name = urlsplit(f"//{hosts[0]}").hostname if len(hosts) == 1 else None
    except ValueError:
        name = None
    # Another site can point a name of its own at this address, and would then be of the same origin.
    if not name or not (name in names or _is_address(name)):
        return "Open the studio at the address that it printed."
    if any(origin.lower() not in (f"http://{hosts[0].lower()}", f"https://{hosts[0].lower()}") for origin in origins):
        return "Only the studio's own page may connect to it."
    return None


def _page_files() -> dict[str, tuple[str, str]]:
    """The type and the text of each file that is served, by its path."""
    viewer = (Path(viser.__file__).parent / "client" / "build" / "index.html").read_text("utf-8")
    top, end, rest = viewer.rpartition("</body>")
    own = (path for path in _PAGE.iterdir() if path.suffix in _TYPES)
    files = {f"/page/{path.name}": (_TYPES[path.suffix], path.read_text("utf-8")) for path in own}
    return files | {"/": ("text/html", top + (_PAGE / "page.html").read_text("utf-8") + end + rest)}


class Server(viser.ViserServer):
    """A viser server that answers only the studio's own page."""

    def __init__(self, listener: socket.socket, host: str) -> None:
        own_name = socket.gethostname().lower()
        serve = websockets.asyncio.server.serve
        names = {"localhost", host.lower(), own_name, f"{own_name}.local"}
        guarded = []
        files = _page_files()
        self.pages = Pages()

        def guarded_serve(handler: Any, *address: object, **options: Any) -> Any:
            def check(connection: ServerConnection, request: Request) -> Response | None:
                if reason := refusal(request, names):
                    return connection.respond(HTTPStatus.FORBIDDEN, reason)
                if "Upgrade" in request.headers:
                    return None
                if not (file := files.get(request.path.partition("?")[0])):
                    return connection.respond(HTTPStatus.NOT_FOUND, "The studio has no such page.")
                response = connection.respond(HTTPStatus.OK, file[1])
                del response.headers["Content-Type"]
                response.headers["Content-Type"] = f"{file[0]}; charset=utf-8"
                response.headers["Content-Security-Policy"] = _POLICY
                return response

            async def route(connection: ServerConnection) -> None:
                is_own = connection.request and connection.request.path == "/studio"
                await (self.pages.serve if is_own else handler)(connection)

            guarded.append(True)
            options |= {"max_size": 2 * PART_BYTES, "close_timeout": 0.5, "process_request": check, "logger": _QUIET}
            return serve(route, sock=listener, **options)

        with (
            mock.patch.object(websockets.asyncio.server, "serve", guarded_serve),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            super().__init__("127.0.0.1", 0, label="maskmime", verbose=False)
        if not guarded:
            self.stop()
            raise InputError(f"viser {viser.__version__} cannot be kept from other sites; install maskmime again")

    def request_share_url(self, verbose: bool = True) -> None:
        """Never opens a tunnel."""

    def stop(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            super().stop()

    def turn(self, names: Sequence[str], quats: Array) -> None:
        """Set many nodes' rotations, without the checks that cost viser's handles more than a step of the physics."""
        for name, (w, x, y, z) in zip(names, quats.tolist(), strict=True):
            self.scene._queue_scene_message(_messages.SetOrientationMessage(name, (w, x, y, z)))
