"""The studio's command and its page, in headless Chromium. The picture is drawn small, since no GPU may draw it."""

import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import maskmime

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or its path in CHROMIUM")
PATIENCE = 120_000
QUIET = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
FEW_FRAMES = """{
    const draw = window.requestAnimationFrame.bind(window), wanted = new Map();
    let count = 0;
    window.requestAnimationFrame = call => (wanted.set(++count, call), count);
    window.cancelAnimationFrame = number => wanted.delete(number);
    setInterval(() => draw(time => {
        for (const [number, call] of [...wanted]) if (wanted.delete(number)) call(time);
    }), 400);
}"""
"""Drawn in software at full rate, the picture would take both cores from the simulation."""


class Page:
    def __init__(self, browser, url, folder):
        self.page, self.folder, self.requests = browser.new_page(viewport={"width": 900, "height": 720}), folder, []
        self.page.set_default_timeout(PATIENCE)
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.add_init_script(FEW_FRAMES)
        self.page.goto(f"{url}/?fixedDpr=0.25")
        self.shows("s")

    def shows(self, text):
        expect(self.page.locator("#status")).to_contain_text(text, timeout=PATIENCE)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def says(self, text):
        self.page.get_by_text(text).first.wait_for()

    def plays(self, seconds):
        """Waits for so many more simulated seconds."""
        clock = "() => parseFloat(document.querySelector('#status').children[1].textContent)"
        self.page.wait_for_function(
            f"until => ({clock})() >= until", arg=self.page.evaluate(clock) + seconds, polling=100
        )

    def prompt(self, text):
        self.page.locator("form input").first.fill(text)
        self.page.keyboard.press("Enter")

    def download(self, kind):
        with self.page.expect_download() as arriving:
            self.press(kind)
        path = self.folder / arriving.value.suggested_filename
        arriving.value.save_as(path)
        return path

    def take(self):
        if not self.page.get_by_role("button", name="Play", exact=True).count():
            self.press("Pause")
            self.shows("Paused")
        with np.load(self.download("NPZ")) as arrays:
            return arrays["qpos"], dict(zip(arrays["body_names"], arrays["body_pos"].swapaxes(0, 1), strict=True))

    def upload(self, path):
        self.page.get_by_role("tab", name="Clip").click()
        self.page.locator("input[type=file]").set_input_files(path)


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    command = [sys.executable, "-m", "maskmime", "studio", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=CHROMIUM, args=["--enable-unsafe-swiftshader", *QUIET.split()]
                )
                page = Page(browser, url, tmp_path_factory.mktemp("downloads"))
                yield page, lambda: Page(browser, url, page.folder)
                assert all(request.startswith((url, "data:", "blob:")) for request in page.requests)
                process.send_signal(signal.SIGINT)
                assert process.communicate(timeout=60)[1] == "" and process.returncode == 0
        finally:
            process.kill()


@pytest.fixture
def page(studio):
    studio[0].press("Reset")
    studio[0].shows("Ready for a direction")
    return studio[0]


def test_steer_and_prompt_and_download_a_scene_that_animates_into_the_take(page):
    page.page.keyboard.down("d")
    page.shows("steer 1.2 m/s")
    page.plays(3)
    page.page.keyboard.up("d")
    page.shows("No goals")
    page.prompt("wave with the left hand")
    page.shows("wave with the left hand")
    page.plays(2.5)
    qpos, joints = page.take()
    # The camera looks along (-3.1, 3.4), so its right is 42 degrees from +X.
    walked = complex(*qpos[-1, :2])
    assert abs(walked) > 2.5 and abs(np.angle(walked, deg=True) - 42) < 12
    assert joints["left_hand"][-60:, 2].max() > 1.4 > joints["right_hand"][:, 2].max()
    assert np.array_equal(maskmime.animate(page.download("Scene")).qpos, qpos)
    assert page.download("GLB").read_bytes().startswith(b"glTF")
    assert f"Frames: {len(qpos)}" in page.download("BVH").read_text()


def test_the_stick_steers_and_a_click_is_a_waypoint(page):
    box, mouse = page.page.locator("#stick").bounding_box(), page.page.mouse
    mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
    mouse.down()
    page.shows("at 132°")
    page.plays(2)
    mouse.up()
    page.shows("No goals")
    page.plays(1.5)
    mouse.click(480, 540)
    page.plays(6)
    page.shows("No goals")
    qpos, _ = page.take()
    (_, path) = maskmime.LiveScene(page.download("Scene")).scene()["goals"]
    first, last = (complex(*point) for point in path["path"]["points"])
    assert abs(np.angle(first, deg=True) - 132) < 12 and abs(last - first) > 0.5
    assert abs(complex(*qpos[-1, :2]) - last) < 0.3


def test_an_upload_is_tracked_after_bad_ones_are_refused(page, walk, walk_bvh, tmp_path):
    bad, huge = tmp_path / "<img src=x onerror=window.spoiled=1>.bvh", tmp_path / "huge.bvh"
    bad.write_text("HIERARCHY\n")
    with huge.open("wb") as stream:
        stream.truncate(65 << 20)
    page.upload(huge)
    page.says("huge.bvh: larger than the limit of 64 MB")
    page.upload(bad)
    page.says("window.spoiled_1_.bvh")
    page.upload(walk_bvh)
    page.page.wait_for_function("() => [...document.querySelectorAll('input')].some(it => it.value == 'walk.bvh')")
    page.plays(7)
    page.shows("No goals")
    qpos, _ = page.take()
    assert np.abs(qpos[-1, :2] - walk.qpos[-1, :2]).max() < 1 and qpos[:, 2].min() > 0.8
    assert page.page.evaluate("window.spoiled") is None


def test_markup_stays_text_and_tabs_come_and_go(page, studio):
    markup = "<img src=x onerror=window.spoiled=1> walk"
    page.prompt(markup)
    page.shows(markup)
    page.press("Stop all")
    page.press("Pause")
    page.shows("Paused")
    second = studio[1]()
    second.page.keyboard.down("w")
    second.press("Play")
    page.shows("steer")
    second.page.close()
    page.shows("No goals")
    assert page.page.evaluate("window.spoiled") is None
    page.press("Pause")
    page.shows("Paused")
    page.page.reload()
    page.shows("Paused")
    assert len(page.take()[0]) > 16
