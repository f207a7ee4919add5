"""The controls that give goals: words, steering, parts, seats, pushes, the world, and clips."""

import cmath
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import viser

from maskmime import InputError
from maskmime.body import Robot
from maskmime.control.generator import ARM_BEHAVIOURS, done_by_arms
from maskmime.control.offline import JointSet
from maskmime.control.spec import PARTS
from maskmime.control.text.classifier import HEADS
from maskmime.files import MEGABYTE
from maskmime.motion.captions.vocabulary import GESTURES
from maskmime.studio.command_queue import CommandQueue, put
from maskmime.studio.server import MAX_UPLOAD_BYTES, Server, control_id
from maskmime.studio.transfers import Transfers
from maskmime.studio.view import View
from maskmime.world.landscapes import KINDS
from maskmime.world.seats import SEAT_KINDS

_CHOOSE = "choose…"
_OWN_TERRAIN = "the scene's"
_PUSHES = {"Forward": 1, "Back": -1, "Left": 1j, "Right": -1j}


def _sentence(
    jobs: CommandQueue, label: str, first: str, suggestions: list[str], say: Callable[[str], None]
) -> Callable[[], str]:
    """A field that is sent with Enter, and suggestions that fill and send it. Returns a way to read the field."""
    gui = jobs.server.gui
    with gui.add_form(None) as form:
        field = gui.add_text(label, first, hint="Your own words, then Enter")
    menu = gui.add_dropdown("Suggestions", [_CHOOSE, *suggestions])

    def suggest(prompt: str) -> None:
        if prompt != _CHOOSE:
            put(field, prompt)
            put(menu, _CHOOSE)
            say(prompt)

    jobs.on(form.on_submit, lambda _: say(field.value))
    jobs.on(menu.on_update, suggest)
    return lambda: field.value


def add_prompt(jobs: CommandQueue) -> None:
    def say(prompt: str) -> None:
        if prompt.strip():
            jobs.try_goal("text", {"text": prompt})
        else:
            jobs.session.drop("text")

    paces, manners, gestures = HEADS
    if not jobs.session.body.capabilities.text:
        manners, gestures = (), tuple(gesture.name for gesture in GESTURES if done_by_arms(gesture))
    prompt = _sentence(jobs, "Prompt", "", [*gestures, *manners, *paces], say)
    jobs.buttons("", {"Do it": lambda: say(prompt()), "End it": lambda: say(""), "Stop all": jobs.session.stop})


def add_steering(jobs: CommandQueue, server: Server) -> Callable[[], None]:
    """Sliders that keep the character going, and the page's stick. Returns what brings the sliders up to date."""
    gui = server.gui
    session = jobs.session
    speed = gui.add_slider(
        "Speed", 0.0, min(session.body.capabilities.top_speed, 3.0), 0.1, 0.0, marks=(), hint="Metres a second"
    )
    direction = gui.add_slider("Direction", -180, 180, 5, 0, marks=(), hint="Degrees")
    stick = gui.add_vector2("Stick", (0.0, 0.0), visible=False)
    holder: list[int] = []

    def steer(degrees: float, pace: float) -> None:
        goal = {"steer": {"direction": 3 * round(degrees / 3) if degrees % 5 else degrees, "speed": round(pace, 1)}}
        session.direct("steer", goal if pace else None)

    def turn(degrees: float) -> None:
        put(speed, speed.value or 1.2)
        steer(degrees, speed.value)

    jobs.on(speed.on_update, lambda pace: steer(direction.value, pace))
    jobs.on(direction.on_update, turn)

    @stick.on_update
    async def _(event: viser.GuiEvent[Any]) -> None:
        if event.client:
            ahead = complex(*(event.client.camera.look_at - event.client.camera.position)[:2])
            pace, angle = cmath.polar(complex(*stick.value) * -1j * cmath.rect(1, cmath.phase(ahead)))
            holder[:] = [event.client.client_id] * bool(pace)
            jobs.soon(lambda: steer(math.degrees(angle), pace))

    @server.on_client_disconnect
    async def _(client: viser.ClientHandle) -> None:
        if client.client_id in holder:
            put(stick, (0.0, 0.0))
            jobs.soon(lambda: session.drop("steer"))

    settings = json.dumps({"stick": control_id(stick), "maxUploadBytes": MAX_UPLOAD_BYTES})
    server.run_script(f"const settings = {settings};\n{Path(__file__).with_name('page.js').read_text('utf-8')}")

    def refresh() -> None:
        if "steer" not in session.held:
            put(speed, 0.0)

    return refresh


def add_pushes(jobs: CommandQueue) -> None:
    gui = jobs.server.gui
    session = jobs.session
    buttons = gui.add_button_group("Push", list(_PUSHES))
    force = gui.add_slider(
        "Force", 50, 2000, 50, 100 if isinstance(session.body, Robot) else 300, marks=(), hint="Newtons, for 0.2 s"
    )
    jobs.on(buttons.on_click, lambda way: session.push(_PUSHES[way] * cmath.rect(force.value, session.place[1])))


def add_seats(jobs: CommandQueue, view: View) -> None:
    """A click on the ground is a waypoint, unless a seat is being placed."""
    gui = jobs.server.gui
    session = jobs.session
    kind = gui.add_dropdown("Seat", SEAT_KINDS, initial_value="chair", visible=session.body.capabilities.seats)
    placing = False

    def place() -> None:
        nonlocal placing
        placing = True
        jobs.tell(f"Click the ground where the {kind.value} goes")

    def get_up() -> None:
        if session.live.world.seats:
            seat = min(session.live.world.seats, key=lambda seat: abs(seat.position - session.place[0]))
            session.walk_to(seat.in_front(1.2))

    def click(event: viser.SceneClickEvent) -> None:
        nonlocal placing
        if (point := view.ground_at(event.ray_origin, event.ray_direction, session.live.world.terrain)) is None:
            return
        if placing:
            session.add_seat(kind.value, point)
            placing = False
        else:
            session.walk_to(point)

    if kind.visible:
        sit = {"Sit": lambda: session.sit(kind.value), "Lie": lambda: session.sit(kind.value, lie=True)}
        jobs.buttons("", {"Place": place, **sit, "Get up": get_up})
    jobs.server.scene.on_click()(lambda event: jobs.soon(lambda: click(event)))


def add_world(jobs: CommandQueue) -> None:
    gui = jobs.server.gui
    session = jobs.session
    opened = session.opened.get("terrain", "flat")
    terrains = {kind: kind for kind in KINDS} | ({} if opened in KINDS else {_OWN_TERRAIN: opened})
    terrain = gui.add_dropdown("Terrain", list(terrains), initial_value=opened if opened in KINDS else _OWN_TERRAIN)
    terrain.visible = session.body.capabilities.terrain
    jobs.on(terrain.on_update, lambda name: session.change(terrain=terrains[name]))
    with gui.add_form(None) as form:
        seed = gui.add_text("Seed", str(session.opened.get("seed", 0)), hint="Picks the manner of moving; then Enter")

    def reseed(text: str) -> None:
        session.change(seed=text.strip())
        put(seed, text)

    jobs.on(form.on_submit, lambda _: reseed(seed.value))
    another = gui.add_button("Another seed", color="gray")
    jobs.on(another.on_click, lambda _: reseed(str(int(float(session.live.scene().get("seed", 0))) + 1)))


class Clips:
    """The last motion file that was uploaded."""

    def __init__(self, jobs: CommandQueue, server: Server, transfers: Transfers) -> None:
        self.jobs = jobs
        self.transfers = transfers
        self.clip: Path | None = None
        gui = server.gui
        upload = gui.add_upload_button(
            "Upload a motion file", hint="BVH, SMPL, a take, a headset's CSV, or ASF then AMC"
        )
        self.name = gui.add_text("Clip", "none", disabled=True)
        self.joints = gui.add_dropdown("Joints", get_args(JointSet), hint="What the character is shown of the clip")
        jobs.buttons("", {"Track": self.track, "Stop tracking": lambda: jobs.session.drop("follow")})
        jobs.on(upload.on_upload, lambda file: jobs.aside(lambda: self._receive(file.name, file.content)))
        jobs.on(self.joints.on_update, lambda _: self.track() if self.clip else None)
        limit = f"larger than the limit of {MAX_UPLOAD_BYTES // MEGABYTE} MB; use 'maskmime track' for it"
        server.limit_uploads(lambda name: jobs.tell("That did not work", f"{name[:100]}: {limit}", bad=True))

    def _receive(self, name: str, content: bytes) -> None:
        clip, assumed = self.transfers.receive(name, content)
        if assumed:
            self.jobs.tell(name[:100], f"Assumed {assumed}" if clip else assumed)
        if clip:
            self.clip = clip
            put(self.name, name[:100])
            self.jobs.soon(self.track)

    def source(self) -> str:
        if not self.clip:
            raise InputError("there is no clip yet; upload a motion file under Clip")
        return str(self.clip)

    def track(self) -> None:
        self.jobs.session.direct("follow", {"follow": {"clip": self.source(), "joints": self.joints.value}})


def add_parts(jobs: CommandQueue, clip: Callable[[], str]) -> None:
    gui = jobs.server.gui
    boxes = {part: gui.add_checkbox(part.replace("_", " ").capitalize(), part == "right_arm") for part in PARTS}

    def adapt(**source: str) -> None:
        parts = [part for part, box in boxes.items() if box.value]
        jobs.try_goal(f"adapt {' '.join(parts)}", {"adapt": {"parts": parts, **source}})

    words = _sentence(jobs, "They do", "wave", list(ARM_BEHAVIOURS), lambda text: adapt(text=text))
    jobs.buttons(
        "",
        {
            "Adapt": lambda: adapt(text=words()),
            "From clip": lambda: adapt(clip=clip()),
            "Release": lambda: jobs.session.drop("adapt"),
        },
    )
