"""A viser server that keeps to its own page: one port, no other origins, no share link, and bounded uploads.

viser has no settings for these, so this file alone reaches into it, and its version is pinned.
"""

import contextlib
import io
import ipaddress
import socket
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import viser
import websockets.asyncio.server
from viser import _messages
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from maskmime.errors import InputError
from maskmime.files import MEGABYTE
from maskmime.geometry.rotations import Array

MAX_UPLOAD_BYTES = 64 * MEGABYTE
_PART_BYTES = MEGABYTE // 2
"""The page sends a file in parts of this size."""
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


class Server(viser.ViserServer):
    """A viser server that answers only the studio's own page."""

    def __init__(self, listener: socket.socket, host: str) -> None:
        own_name = socket.gethostname().lower()
        serve = websockets.asyncio.server.serve
        names = {"localhost", host.lower(), own_name, f"{own_name}.local"}
        guarded = []

        def guarded_serve(handler: Any, *address: object, process_request: Any, **options: Any) -> Any:
            def check(connection: ServerConnection, request: Request) -> Response | None:
                if reason := refusal(request, names):
                    return connection.respond(HTTPStatus.FORBIDDEN, reason)
                response: Response | None = process_request(connection, request)
                if response:
                    response.headers["Content-Security-Policy"] = _POLICY
                return response

            guarded.append(True)
            options |= {"max_size": 2 * _PART_BYTES, "close_timeout": 0.5}
            return serve(handler, sock=listener, process_request=check, **options)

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

    def limit_uploads(self, refuse: Callable[[str], None]) -> None:
        """Call `refuse` with the name of any file that is too large, and keep none of it."""

        def start(client: Any, message: _messages.FileTransferStartUpload) -> None:
            if message.size_bytes > MAX_UPLOAD_BYTES or message.part_count > MAX_UPLOAD_BYTES // _PART_BYTES:
                refuse(message.filename)
            else:
                self.gui._drop_uploads_from_client(client)
                self.gui._handle_file_transfer_start(client, message)

        self._websock_server.unregister_handler(_messages.FileTransferStartUpload)
        self._websock_server.register_handler(_messages.FileTransferStartUpload, start)

    def turn(self, names: Sequence[str], quats: Array) -> None:
        """Set many nodes' rotations, without the checks that cost viser's handles more than a step of the physics."""
        for name, (w, x, y, z) in zip(names, quats.tolist(), strict=True):
            self.scene._queue_scene_message(_messages.SetOrientationMessage(name, (w, x, y, z)))

    def run_script(self, source: str) -> None:
        """In every page, now or later."""
        self._websock_server.queue_message(_messages.RunJavascriptMessage(source))


def control_id(handle: Any) -> str:
    """What the page calls a control."""
    return str(handle._impl.uuid)
