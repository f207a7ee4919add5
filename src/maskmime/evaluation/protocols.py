"""Every protocol, by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from maskmime.body import Body
from maskmime.evaluation import tasks
from maskmime.evaluation.clips import in_betweening, tracking
from maskmime.evaluation.results import Result
from maskmime.motion.clip import Clip


@dataclass(frozen=True)
class Protocol:
    stage: str
    run: Callable[[], Result]
    paper: str = ""
    """MaskedMimic's result on flat ground, on other and harder data."""


def protocols(body: Body, clips: Sequence[Clip], episodes: int, weights: str | Path | None) -> dict[str, Protocol]:
    def track(joints: str, paper: str, stage: str = "controller") -> Protocol:
        return Protocol(stage, partial(tracking, body, clips, joints, stage, weights), paper)

    def task(draw: Callable[[Body, tasks.Rng], tasks.Episode], paper: str = "", count: int = episodes) -> Protocol:
        return Protocol("controller", partial(tasks.run_task, body, draw, count, weights), paper)

    return {
        "tracker": track("full", "99.9%, 31.3 mm", "tracker"),
        "full": track("full", "99.2%, 35.1 mm"),
        "vr": track("vr", "98.1%, 45.8 mm"),
        "pelvis": track("pelvis", "98.4%, 33.4 mm"),
        "head": track("head", "97.9%, 45.6 mm"),
        "hands": track("hands", "93.4%, 69.6 mm"),
        "feet": track("feet", "91.8%, 94.3 mm"),
        "in-betweening": Protocol("controller", partial(in_betweening, body, clips, weights)),
        "steering": task(tasks.steering, "97.8%, 8.4 cm/s"),
        "steering-free-facing": task(partial(tasks.steering, free_facing=True)),
        "path": task(tasks.path),
        "path-low": task(partial(tasks.path, lowest=0.5), "96.3%, 11.2 cm"),
        "reach": task(tasks.reach, "88.7%, 20.3 cm"),
        "walk-off": task(partial(tasks.walk_off, clips=clips)),
        "idle": task(tasks.idle, count=max(1, episodes // 10)),
    }
