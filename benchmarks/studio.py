"""Times the studio's command on one core of a Linux machine, through the socket that its page uses.

A script stands in for the page, so the browser's own drawing is left out. A take holds five minutes.
"""

import argparse
import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from websockets.sync.client import ClientConnection, connect


class Page:
    def __init__(self, socket: ClientConnection) -> None:
        self.socket = socket
        self.state: dict = {}
        self.frames: list[float] = []
        self.until(lambda: "clock" in self.state)

    def do(self, action: str, **values: object) -> None:
        self.socket.send(json.dumps({"action": action, **values}))

    def until(self, done: Callable[[], bool]) -> float:
        began = time.monotonic()
        while not done():
            values = json.loads(self.socket.recv(timeout=60))
            self.frames += [time.monotonic()] * ("clock" in values)
            self.state |= values
        return time.monotonic() - began

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def shows(self, words: str) -> bool:
        return any(words in goal["label"] for goal in self.state["goals"])


def changes(page: Page) -> Iterator[tuple[str, str]]:
    """Gives a direction, and yields its kind and what the page lists once a step has been taken under it."""
    for turn in itertools.count():
        page.do("steer", direction=(degrees := turn * 65 % 360 - 180), speed=1)
        yield "steer", f"at {degrees}°"
        page.do("say", text=(prompt := ("raise the left hand", "wave with the left hand")[turn % 2]))
        yield "prompt", prompt
        page.do("adapt", parts=["right_arm"], text=(action := ("punch", "point")[turn % 2]))
        yield "adapt", f"arm: “{action}"


def megabytes(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def core_seconds(process: subprocess.Popen) -> float:
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def measure(process: subprocess.Popen, page: Page, minutes: float, terrain: str) -> None:
    page.do("set_terrain", kind=terrain)
    page.do("steer", direction=0, speed=1)
    page.wait(2)
    began, used, delays, sizes = time.monotonic(), core_seconds(process), defaultdict(list), []
    page.frames.clear()
    for kind, sign in changes(page):
        delays[kind].append(page.until(lambda sign=sign: page.shows(sign)))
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
    last = page.state["clock"]["frame"]
    for frame in (last - 30, 0):
        page.do("scrub", frame=frame)
        page.until(lambda frame=frame: page.state["clock"]["frame"] == frame)
        bars, used = len(page.state["bars"]), core_seconds(process)
        page.do("push", turn=90, newtons=50)
        page.until(lambda bars=bars: len(page.state["bars"]) > bars and page.state["clock"]["simulated"] >= last)
        print(f"an edit at {frame / 30:.0f} s of {last / 30:.0f}: {core_seconds(process) - used:.2f} s of the core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--terrain", default="flat")
    options, core = parser.parse_args(), max(os.sched_getaffinity(0))
    command = ["taskset", "-c", str(core), sys.executable, "-m", "maskmime", "studio", "--port", "0", "--no-browser"]
    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as saves,
        subprocess.Popen([*command, "--saves", saves], stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            address = re.search(r"http(\S+)", process.stdout.readline())[1]
            with connect(f"ws{address}/studio", max_size=None, proxy=None) as socket:
                page = Page(socket)
                print(f"ready in {time.monotonic() - began:.1f} s")
                measure(process, page, options.minutes, options.terrain)
        finally:
            process.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
