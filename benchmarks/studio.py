"""Times the studio's command on one core of a Linux machine, through the socket that its page uses.

A script stands in for the page, so the browser's own drawing is left out. `--minutes 30` is the test of memory.
"""

import argparse
import itertools
import os
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import numpy as np
import viser
import zstandard
from websockets.sync.client import ClientConnection, connect

CAMERA = {
    "type": "ViewerCameraMessage",
    "wxyz": [1, 0, 0, 0],
    "position": [3, -3, 2],
    "look_at": [0, 0, 1],
    "up_direction": [0, 0, 1],
    "fov": 0.7,
    "near": 0.1,
    "far": 100,
    "image_height": 720,
    "image_width": 1280,
}
PELVIS = "/world/character/pelvis"


class Page:
    def __init__(self, socket: ClientConnection) -> None:
        self.socket, self.controls, self.status, self.frames = socket, defaultdict(list), "", []
        self.send(CAMERA)
        self.until(lambda: "Ready" in self.status)

    def send(self, message: dict) -> None:
        self.socket.send(msgspec.msgpack.encode(message))

    def use(self, label: str, value: object, which: int = 0) -> None:
        self.send({"type": "GuiUpdateMessage", "uuid": self.controls[label][which], "updates": {"value": value}})

    def until(self, done: Callable[[], bool]) -> float:
        began = time.monotonic()
        while not done():
            packet = self.socket.recv(timeout=20)
            size, packed = (int.from_bytes(packet[at : at + 8], "little") for at in (0, 8))
            for message in msgspec.msgpack.decode(zstandard.decompress(packet[16 : 16 + packed], size))["messages"]:
                if message["type"] == "SetPositionMessage" and message["name"] == PELVIS:
                    self.frames.append(time.monotonic())
                if "uuid" in message and "label" in message.get("props", {}):
                    self.controls[message["props"]["label"]].append(message["uuid"])
                self.status = message.get("updates", {}).get("content", self.status)
        return time.monotonic() - began

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)


def changes(page: Page) -> Iterator[tuple[str, str]]:
    """Uses a control, and gives its kind and what the panel says once a step has been taken under it."""
    for turn in itertools.count():
        page.use("Direction", degrees := turn * 65 % 360 - 180)
        yield "steer", f"at {degrees}°"
        page.use("Suggestions", prompt := ("march", "wave with the left hand")[turn % 2])
        yield "prompt", prompt
        page.use("Suggestions", action := ("punch", "point")[turn % 2], which=1)
        yield "adapt", f"arm: “{action}"


def megabytes(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def core_seconds(process: subprocess.Popen) -> float:
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def measure(process: subprocess.Popen, page: Page, minutes: float, terrain: str) -> None:
    page.use("Terrain", terrain)
    page.use("Speed", 1.0)
    page.wait(2)
    began, used, delays, sizes = time.monotonic(), core_seconds(process), defaultdict(list), []
    page.frames.clear()
    for kind, sign in changes(page):
        delays[kind].append(page.until(lambda sign=sign: sign in page.status))
        page.wait(np.random.uniform(0.9, 1))
        if (elapsed := time.monotonic() - began) > 60 * minutes * len(sizes) / 6:
            sizes.append(f"{megabytes(process):.0f} at {elapsed / 60:.1f} min")
        if elapsed > 60 * minutes:
            break
    gaps, load = 1000 * np.diff(page.frames), (core_seconds(process) - used) / elapsed
    print(f"{1000 / gaps.mean():.2f} Hz on {load:.0%} of a core; 99% of frames within {np.percentile(gaps, 99):.0f} ms")
    for kind, seconds in delays.items():
        print(f"{kind}: {1000 * np.median(seconds):.0f} ms, at worst {1000 * max(seconds):.0f}, of {len(seconds)}")
    print("MB in memory:", ", ".join(sizes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--terrain", default="flat")
    options, core = parser.parse_args(), max(os.sched_getaffinity(0))
    command = ["taskset", "-c", str(core), sys.executable, "-m", "maskmime", "studio", "--port", "0", "--no-browser"]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http(\S+)", process.stdout.readline())[1]
            with connect(
                f"ws{address}", subprotocols=[f"viser-v{viser.__version__}"], max_size=None, proxy=None
            ) as socket:
                page = Page(socket)
                print(f"ready in {time.monotonic() - began:.1f} s")
                measure(process, page, options.minutes, options.terrain)
        finally:
            process.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
