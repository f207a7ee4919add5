"""Every protocol, by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from maskmime.body import Body
from maskmime.evaluation import falls, tasks
from maskmime.evaluation.clips import in_betweening, tracking
from maskmime.evaluation.episodes import Episode, Rng, run_task
from maskmime.evaluation.furniture import Use, use_seats
from maskmime.evaluation.prompts import follow_prompts
from maskmime.evaluation.results import Result
from maskmime.motion.clip import Clip
from maskmime.world import EMPTY, World
from maskmime.world.landscapes import Kind, landscape

HARD_KINDS = ("floor", "acrobatic", "noisy")
ABLATIONS = (
    "The paper's sitting falls to 94.9% without history, 93.2% without the VAE, 21.1% without the residual encoder "
    "and 0% without structured masks; those variants are not trained here."
)


@dataclass(frozen=True)
class Protocol:
    stage: str
    run: Callable[[], Result]
    paper: str = ""
    """MaskedMimic's result, on other and harder data."""
    needs: str = ""
    """An input that the stage's graph must have."""


def protocols(
    body: Body, clips: Sequence[Clip], hard: Mapping[str, Sequence[Clip]], episodes: int, weights: str | Path | None
) -> dict[str, Protocol]:
    """`hard` holds clips of any of `HARD_KINDS`, which are reported on their own."""
    mixed = World(landscape("mixed"))

    def track(joints: str, paper: str = "", world: World = EMPTY, own: Sequence[Clip] = clips) -> Protocol:
        stage, joints = ("tracker", "full") if joints == "tracker" else ("controller", joints)
        run = partial(tracking, body, own, joints, stage, weights, world)
        return Protocol(stage, run, paper, "ground" * (world is mixed))

    def task(draw: Callable[[Body, Rng], Episode], paper: str = "", count: int = episodes, needs: str = "") -> Protocol:
        return Protocol("controller", partial(run_task, body, draw, count, weights), paper, needs)

    def seat(use: Use, ground: Kind = "flat", paper: str = "", *, leaves: bool = False) -> Protocol:
        count = max(1, episodes // 4) if leaves else episodes
        return Protocol(
            "controller", partial(use_seats, body, use, ground, count, weights, leaves=leaves), paper, "seat"
        )

    return {
        "tracker": track("tracker", "99.9%, 31.3 mm"),
        "full": track("full", "99.2%, 35.1 mm"),
        "vr": track("vr", "98.1%, 45.8 mm; whole body 58.1"),
        "pelvis": track("pelvis", "98.4%, 33.4 mm"),
        "head": track("head", "97.9%, 45.6 mm"),
        "hands": track("hands", "93.4%, 69.6 mm"),
        "feet": track("feet", "91.8%, 94.3 mm"),
        "in-betweening": Protocol("controller", partial(in_betweening, body, clips, weights)),
        "tracker-terrain": track("tracker", "98.2%, 51.0 mm", mixed),
        "full-terrain": track("full", "95.4%, 62.9 mm", mixed),
        "vr-terrain": track("vr", "93.6%, 69.4 mm", mixed),
        **{f"{name}-{kind}": track(name, own=own) for kind, own in hard.items() for name in ("tracker", "full")},
        "steering": task(tasks.steering, "97.8%, 8.4 cm/s"),
        "steering-free-facing": task(partial(tasks.steering, free_facing=True)),
        "steering-terrain": task(partial(tasks.steering, world=mixed), "93.8%, 8.4 cm/s", needs="ground"),
        "path": task(tasks.path),
        "path-low": task(partial(tasks.path, lowest=0.5), "96.3%, 11.2 cm"),
        "path-terrain": task(partial(tasks.path, world=mixed), "96.3%, 12.5 cm", needs="ground"),
        "reach": task(tasks.reach, "88.7%, 20.3 cm"),
        "reach-terrain": task(partial(tasks.reach, world=mixed), "87.3%, 21.7 cm", needs="ground"),
        "sit": seat("sit", paper="96.9%, 10.5 cm, at any moment"),
        "sit-rough": seat("sit", "rough"),
        "sit-and-leave": seat("sit", leaves=True),
        "lie": seat("lie"),
        "lie-and-leave": seat("lie", leaves=True),
        "text": Protocol("controller", partial(follow_prompts, body, max(1, episodes // 40), weights), needs="text"),
        "get-up": task(falls.get_up),
        "knock-down": task(falls.knock_down, count=max(1, episodes // 4)),
        "walk-off": task(partial(tasks.walk_off, clips=clips)),
        "idle": task(tasks.idle, count=max(1, episodes // 10)),
    }
