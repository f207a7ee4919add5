"""Every protocol, by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from maskmime.body import Body
from maskmime.evaluation import entropy, falls, part_adaptation, robots, tasks
from maskmime.evaluation.clips import in_betweening, tracking
from maskmime.evaluation.compositions import Pairing, compose
from maskmime.evaluation.episodes import Episode, Rng, run_task
from maskmime.evaluation.results import Result
from maskmime.evaluation.sitting import Use, use_seats
from maskmime.evaluation.text import follow_prompts
from maskmime.motion.clip import Clip
from maskmime.world import EMPTY, World
from maskmime.world.landscapes import Kind, landscape

HARD_KINDS = ("floor", "acrobatic", "noisy")
ABLATIONS = (
    "The paper's sitting falls to 94.9% without history, 93.2% without the VAE, 21.1% without the residual encoder "
    "and 0% without structured masks; those variants are not trained here."
)
_FOR_ROBOTS = (
    *("tracker", "full", "vr", "pelvis", "head", "hands", "feet", "steering", "steering-free-facing", "path", "reach"),
    *("idle", "adapt-text", "adapt-behaviours"),
)


@dataclass(frozen=True)
class Protocol:
    stage: str
    run: Callable[[], Result]
    paper: str = ""
    """MaskedMimic's or MaskAdapt's result, on other data."""
    needs: str = ""
    """An input that the stage's graph must have."""


def protocols(
    body: Body,
    clips: Sequence[Clip],
    hard: Mapping[str, Sequence[Clip]],
    episodes: int,
    weights: str | Path | None,
    pairings: Sequence[Pairing] = (),
) -> dict[str, Protocol]:
    """`hard` holds clips of any of `HARD_KINDS`, which are reported on their own."""
    mixed = cache(lambda: World(landscape("mixed")))
    unmasked = cache(partial(entropy.visit, body, clips, max(1, episodes // 4), weights, masked=False))
    # At 200 episodes, eight behaviours are each done twice on the left, the right and both.
    gestures = max(1, 48 * episodes // 200)

    def track(joints: str, paper: str = "", own: Sequence[Clip] = clips, *, uneven: bool = False) -> Protocol:
        stage, joints = ("tracker", "full") if joints == "tracker" else ("controller", joints)
        run = partial(tracking, body, own, joints, stage, weights)
        return Protocol(stage, lambda: run(mixed() if uneven else EMPTY), paper, "ground" * uneven)

    def task(draw: Callable[[Body, Rng], Episode], paper: str = "", count: int = episodes, needs: str = "") -> Protocol:
        return Protocol("controller", partial(run_task, body, draw, count, weights), paper, needs)

    def on_terrain(draw: Callable[..., Episode], paper: str) -> Protocol:
        return task(lambda body, rng: draw(body, rng, world=mixed()), paper, needs="ground")

    def masked() -> Result:
        return entropy.compared(entropy.visit(body, clips, max(1, episodes // 4), weights, masked=True), unmasked())

    def seat(use: Use, ground: Kind = "flat", paper: str = "", *, leaves: bool = False) -> Protocol:
        count = max(1, episodes // 4) if leaves else episodes
        return Protocol(
            "controller", partial(use_seats, body, use, ground, count, weights, leaves=leaves), paper, "seat"
        )

    known = {
        "tracker": track("tracker", "99.9%, 31.3 mm"),
        "full": track("full", "99.2%, 35.1 mm"),
        "vr": track("vr", "98.1%, 45.8 mm; whole body 58.1"),
        "pelvis": track("pelvis", "98.4%, 33.4 mm"),
        "head": track("head", "97.9%, 45.6 mm"),
        "hands": track("hands", "93.4%, 69.6 mm"),
        "feet": track("feet", "91.8%, 94.3 mm"),
        "in-betweening": Protocol("controller", partial(in_betweening, body, clips, weights)),
        "tracker-terrain": track("tracker", "98.2%, 51.0 mm", uneven=True),
        "full-terrain": track("full", "95.4%, 62.9 mm", uneven=True),
        "vr-terrain": track("vr", "93.6%, 69.4 mm", uneven=True),
        **{f"{name}-{kind}": track(name, own=own) for kind, own in hard.items() for name in ("tracker", "full")},
        "steering": task(tasks.steering, "97.8%, 8.4 cm/s"),
        "steering-free-facing": task(partial(tasks.steering, free_facing=True)),
        "steering-terrain": on_terrain(tasks.steering, "93.8%, 8.4 cm/s"),
        "path": task(tasks.path),
        "path-low": task(partial(tasks.path, lowest=0.5), "96.3%, 11.2 cm"),
        "path-terrain": on_terrain(tasks.path, "96.3%, 12.5 cm"),
        "reach": task(tasks.reach, "88.7%, 20.3 cm"),
        "reach-terrain": on_terrain(tasks.reach, "87.3%, 21.7 cm"),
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
        "adapt-text": Protocol(
            "adapter", partial(part_adaptation.track_text, body, gestures, weights), "55 mm; pose 47"
        ),
        "adapt-controller": Protocol("controller", partial(part_adaptation.follow_hands, body, gestures, weights)),
        "adapt-clips": Protocol(
            "adapter", partial(part_adaptation.track_clips, body, clips, max(1, episodes // 4), weights)
        ),
        "adapt-switching": Protocol("adapter", partial(part_adaptation.switch_parts, body, clips, episodes, weights)),
        "adapt-behaviours": Protocol("adapter", partial(part_adaptation.show_behaviours, body, gestures, weights)),
        "entropy": Protocol("controller", unmasked, "0.912", "text"),
        "entropy-masked": Protocol("controller", masked, "0.903, which is 99%", "parts"),
        **{
            pairing.name: Protocol("adapter", partial(compose, body, pairing, max(1, episodes // 10), weights))
            for pairing in pairings
        },
    }
    if not body.is_robot:
        return known
    known = {name: protocol for name, protocol in known.items() if name in _FOR_ROBOTS}
    if walks := robots.walking_clips(clips):
        for name, stage in (("tracker-walking", "tracker"), ("full-walking", "controller")):
            known[name] = Protocol(
                stage, partial(tracking, body, walks, "full", stage, weights, EMPTY, robots.CLOSE_MM)
            )
    for name, altered in (("walk-punch", False), ("walk-punch-altered", True)):
        run = partial(robots.walk_and_punch, body, max(1, episodes // 2), weights, altered=altered)
        known[name] = Protocol("adapter", run)
    return {name: replace(protocol, paper="") for name, protocol in known.items()}
