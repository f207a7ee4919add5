"""The studio's page in headless Chromium. The tests turn the studio's clock themselves, so none waits on real time."""

import itertools
import queue
import time
from types import SimpleNamespace

import numpy as np
from playwright.sync_api import expect

from maskmime.studio.app import Studio
from maskmime.studio.server import Server, listen
from maskmime.studio.session import Session

PATIENCE = 120
SIZE = {"width": 1000, "height": 640}
NO_PIXELS = """{
    for (const call of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced", "clear",
            "blitFramebuffer", "generateMipmap", "texSubImage2D"]) WebGL2RenderingContext.prototype[call] = () => {};
    const { shaderSource } = WebGL2RenderingContext.prototype;
    WebGL2RenderingContext.prototype.shaderSource = function (shader) {
        shaderSource.call(this, shader, "void main() {}");
    };
    const wanted = new Map();
    let count = 0;
    window.requestAnimationFrame = call => (wanted.set(++count, call), count);
    window.cancelAnimationFrame = number => wanted.delete(number);
    window.drawFrame = () => {
        for (const [number, call] of [...wanted]) if (wanted.delete(number)) call(performance.now());
    };
}"""
"""The scene is built and posed as ever, but only when a test asks. Drawing it in software would take minutes."""
expect.set_options(timeout=1000 * PATIENCE)
_marks = itertools.count()


def start_studio(folder, port=0, body="humanoid"):
    listener = listen("127.0.0.1", port)
    server = Server(listener, "127.0.0.1")
    studio = Studio(server, Session(None, None, body), folder)
    own = SimpleNamespace(studio=studio, server=server, port=listener.getsockname()[1], marks=queue.SimpleQueue())
    act = server.pages.on_action
    server.pages.on_action = lambda page, message: (
        own.marks.put(0) if message["action"] == "mark" else act(page, message)
    )
    studio.frame()
    return own


class Tab:
    def __init__(self, browser, served):
        self.served = served
        self.page = page = browser.new_page(viewport=SIZE)
        self.requests, self.errors = [], []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.add_init_script(NO_PIXELS)
        page.goto(f"http://127.0.0.1:{served.port}/?fixedDpr=0.1")
        expect(self["#mode"]).not_to_be_empty()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    @property
    def session(self):
        return self.served.studio.session

    def sync(self):
        """Until the studio has done all that the page asked, and the page shows the outcome."""
        studio = self.served.studio
        self.page.evaluate("import('/page/connection.js').then(({ send }) => send('mark'))")
        self.served.marks.get(timeout=PATIENCE)
        while not studio.jobs.idle:
            studio.jobs.run()
            time.sleep(0.005)
        self.session.poses()
        if not self.session.playing:
            self.session.poses(self.session.document.frames)
        studio.presenter.show()
        self.served.server.pages.send(mark=(mark := next(_marks)))
        self.page.evaluate(
            """async mark => {
                const { state } = await import("/page/connection.js");
                while (state.mark !== mark) await new Promise(done => setTimeout(done, 5));
            }""",
            mark,
        )

    def until(self, condition):
        """For what the page does in its own time, such as reading a file."""
        deadline = time.monotonic() + PATIENCE
        while not (self.sync() or condition()):
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(100)

    def play(self, seconds):
        self.sync()
        for _ in range(round(30 * seconds)):
            self.session.poses()
            self.session.tick()
        self.sync()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).first.click()
        self.sync()

    def key(self, key):
        self.page.keyboard.press(key)
        self.sync()

    def show(self, tab):
        self.page.get_by_role("tab", name=tab).click()

    def say(self, text):
        self["#prompt"].fill(text)
        self.key("Enter")

    def walk(self):
        self["#speed"].fill("1.2")
        self.sync()

    def x_of(self, seconds):
        """From the ruler's labels."""
        zero, second = (self["#ticks span"].nth(index) for index in (0, 1))
        left, step = zero.bounding_box()["x"], float(second.inner_text().split()[0])
        return left + (second.bounding_box()["x"] - left) * seconds / step

    def scrub(self, seconds):
        self.page.mouse.click(self.x_of(seconds), self["#ruler"].bounding_box()["y"] + 12)
        self.sync()

    def drag(self, target, right, down=0):
        box = target.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + right, y + down, steps=2)
        self.page.mouse.up()
        self.sync()

    def draw(self):
        """Let the picture slide to the character, and wait until the page has it there."""
        view = self.served.studio.presenter.view
        view.follow(self.session, 1)
        self.until(
            lambda: self.page.evaluate(
                """at => {
                    drawFrame();
                    const node = window.__viserMutable?.nodeRefFromName["/world"];
                    return node?.position.toArray().every((value, axis) => Math.abs(value - at[axis]) < 0.005);
                }""",
                view.frame.position.tolist(),
            )
        )
        self.page.evaluate("drawFrame()")

    def pixel(self, point):
        x, y = self.page.evaluate("at => import('/page/viewport.js').then(({ project }) => project(at))", list(point))
        box = self["#stage"].bounding_box()
        return box["x"] + x, box["y"] + y

    def click_ground(self, point):
        self.draw()
        self.page.mouse.click(*self.pixel([point.real, point.imag, 0]))
        self.sync()

    def choose(self, button, *paths):
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name=button).click()
        chooser.value.set_files(paths)

    def told(self, text):
        self.until(lambda: text in self["#notices"].inner_text())
        return self["#notices"].inner_text()

    def download(self, kind, folder, *options):
        self.press("Download")
        for box in self["dialog[open] .checks label"].all():
            box.set_checked(box.inner_text().strip() in options)
        with self.page.expect_download() as arriving:
            self.press(kind)
        arriving.value.save_as(path := folder / arriving.value.suggested_filename)
        return path

    @property
    def bars(self):
        return self[".bar"].evaluate_all("bars => bars.map(bar => bar.ariaLabel)")

    @property
    def goals(self):
        return self["#goals"].inner_text()

    @property
    def take(self):
        self.session.poses(frames := self.session.document.frames)
        return self.session.simulation.qpos(0, frames)

    @property
    def places(self):
        return self.take[:, :2] @ [1, 1j]

    def heights(self, joint):
        body = self.session.body
        return np.asarray(body.kinematics(self.take[:, : len(body.standing)])[0][:, body.index(joint), 2])
