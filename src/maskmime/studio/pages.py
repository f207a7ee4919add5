"""The open pages: the values that they are sent, and the actions and files that come from them."""

import asyncio
import json
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from maskmime.files import MEGABYTE

MAX_UPLOAD_BYTES = 64 * MEGABYTE
MOST_FILES = 100
PART_BYTES = MEGABYTE // 2
"""A page sends a file in parts of this size."""

Message = dict[str, Any]


class Page:
    """One tab. A slow one skips to the latest values, but misses nothing that is sent to it alone."""

    def __init__(self, values: Message) -> None:
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._values = values
        self._single: deque[str | bytes] = deque()
        self._waiting = asyncio.Event()
        self._waiting.set()

    def update(self, values: Message) -> None:
        with self._lock:
            self._values |= values
        self._wake()

    def send(self, values: Message, content: bytes | None = None) -> None:
        """From any thread."""
        with self._lock:
            self._single.extend([json.dumps(values), *([] if content is None else [content])])
        self._wake()

    def _wake(self) -> None:
        # The loop is closed once the server has stopped.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._waiting.set)

    async def write(self, connection: ServerConnection) -> None:
        with suppress(ConnectionClosed):
            while await self._waiting.wait():
                self._waiting.clear()
                with self._lock:
                    values, self._values = self._values, {}
                    single, self._single = self._single, deque()
                for message in (json.dumps(values), *single):
                    await connection.send(message)


async def _receive_files(connection: ServerConnection, listed: list[tuple[str, int]]) -> dict[str, bytes]:
    """The page checks the limits first, and says so."""
    if len(listed) > MOST_FILES or sum(max(0, size) for _, size in listed) > MAX_UPLOAD_BYTES:
        raise ValueError("past the limits of an upload")
    files = {}
    for name, size in listed:
        content = bytearray()
        while len(content) < size:
            content += await connection.recv(decode=False)
        files[str(name)] = bytes(content)
    return files


class Pages:
    """Every tab. They all show the same values."""

    def __init__(self) -> None:
        self.on_action: Callable[[Page, Message], None] = lambda page, message: None
        """Called on the server's thread. A tab that closes sends "leave"."""
        self._lock = threading.Lock()
        self._values: Message = {}
        self._open: list[Page] = []

    def publish(self, **values: Any) -> None:
        """Send those that have changed. A tab that opens later is sent them all."""
        with self._lock:
            changed = {name: value for name, value in values.items() if self._values.get(name, ...) != value}
            self._values |= changed
            for page in self._open if changed else ():
                page.update(changed)

    def send(self, **values: Any) -> None:
        """Once, to the tabs that are open."""
        with self._lock:
            for page in self._open:
                page.send(values)

    async def serve(self, connection: ServerConnection) -> None:
        with self._lock:
            self._open.append(page := Page(dict(self._values)))
        writing = asyncio.create_task(page.write(connection))
        try:
            # Whatever is not the page's own protocol ends the connection.
            with suppress(ConnectionClosed, ValueError, TypeError, KeyError):
                async for text in connection:
                    if (message := json.loads(text))["action"] == "upload":
                        message["files"] = await _receive_files(connection, message["files"])
                    self.on_action(page, message)
        finally:
            writing.cancel()
            with self._lock:
                self._open.remove(page)
            self.on_action(page, {"action": "leave"})
