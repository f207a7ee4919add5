"""Every protocol, by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from maskmime.body import Body, humanoid
from maskmime.evaluation import adapted_limbs, entropy, falls, gaits, handling, part_adaptation, robots, tasks, worlds
from maskmime.evaluation.clips import in_betweening, live_vr, score_tracking, summarise_clips
from maskmime.evaluation.compositions import Pairing, compose
from maskmime.evaluation.episodes import Episode, Rng, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.key_poses import key_poses
from maskmime.evaluation.results import Result, Score
from maskmime.evaluation.sitting import Use, use_seats
from maskmime.evaluation.text import check_warnings, follow_prompts, follow_sentences, match_captions
from maskmime.motion.clip import RANGE_KINDS, Clip
from maskmime.world import EMPTY, World
from maskmime.world.landscapes import Kind, landscape

HARD_KINDS = (*RANGE_KINDS, "noisy")
_MODELS = {"tracker": "tracker", "full": "controller", "best": "best"}
"""The model of `track` that each protocol on whole bodies runs."""
_JOINT_SETS = ("vr", "pelvis", "head", "hands", "feet")
_AIDED = ("full", "vr", "feet", "in-betweening", "full-noisy", "steering", "path", "reach", "sit")
"""Each of these has a second row, with the planner's aids off."""
_FOR_ANY_BODY = (
    *("tracker", "full", "best", *_JOINT_SETS),
    *("steering", "steering-free-facing", "path", "reach", "idle", "adapt-text", "adapt-none", "adapt-behaviours"),
)
"""The rest need skills that only the humanoid is taught."""


@dataclass(frozen=True)
class Protocol:
    """One row of the results: how to measure it, and what the weights must hold."""

    stage: str
    run: Callable[[], Result]
    needs: str = ""
    """An input that the stage's graph must have."""
    slow: bool = False
    """Such a protocol is run only when it is named, and so is one that may find nothing to measure."""


@cache
def _mixed() -> World:
    return World(landscape("mixed"))


def follows_papers(body: Body) -> bool:
    """Whether every protocol applies to it, and the papers' figures with them."""
    return body is humanoid()


def _clip_protocols(
    evaluator: Evaluator, clips: Sequence[Clip], hard: Mapping[str, Sequence[Clip]]
) -> dict[str, Protocol]:
    @cache
    def scores(name: str, kind: str = "", *, uneven: bool = False) -> dict[str, Score]:
        joints, model = ("full", _MODELS[name]) if name in _MODELS else (name, "controller")
        return score_tracking(evaluator, hard[kind] if kind else clips, joints, model, _mixed() if uneven else EMPTY)

    def track(name: str, kinds: Sequence[str] = ("",), *, uneven: bool = False) -> Protocol:
        def run() -> Result:
            parts = [scores(name, kind, uneven=uneven) for kind in kinds]
            return summarise_clips({clip: score for part in parts for clip, score in part.items()})

        stage = "tracker" if name in ("tracker", "best") else "controller"
        return Protocol(stage, run, "ground" * uneven, slow=name == "best")

    captioned = [*clips, *(clip for own in hard.values() for clip in own if clip.split == clips[0].split)]
    range_kinds = [kind for kind in RANGE_KINDS if kind in hard]
    return {
        **{name: track(name) for name in (*_MODELS, *_JOINT_SETS)},
        "vr-live": Protocol("controller", partial(live_vr, evaluator, clips)),
        "text-captions": Protocol("controller", partial(match_captions, evaluator, captioned), "text", slow=True),
        "in-betweening": Protocol("controller", partial(in_betweening, evaluator, clips)),
        **{f"{name}-terrain": track(name, uneven=True) for name in ("tracker", "full", "vr")},
        **{f"range-{name}": track(name, range_kinds) for name in _MODELS if range_kinds},
        **{f"{name}-{kind}": track(name, [kind]) for kind in hard for name in ("tracker", "full")},
    }


def _task_protocols(evaluator: Evaluator, clips: Sequence[Clip], episodes: int) -> dict[str, Protocol]:
    def task(draw: Callable[..., Episode], fewer: int = 1, *, uneven: bool = False) -> Protocol:
        def run() -> Result:
            place = {"world": _mixed()} if uneven else {}
            return evaluator.run([draw(evaluator.body, rng, **place) for rng in seeded(max(1, episodes // fewer))])

        return Protocol("controller", run, "ground" * uneven)

    def seat(use: Use, ground: Kind = "flat", *, leaves: bool = False) -> Protocol:
        count = max(1, episodes // 4) if leaves else episodes
        return Protocol("controller", partial(use_seats, evaluator, use, ground, count, leaves=leaves), "seat")

    return {
        "steering": task(tasks.steering),
        "steering-free-facing": task(partial(tasks.steering, free_facing=True)),
        "steering-terrain": task(tasks.steering, uneven=True),
        "strafe": task(gaits.strafe, fewer=2),
        "sprint": task(gaits.sprint, fewer=4),
        "running-jump": replace(task(gaits.running_jump, fewer=2), needs="text"),
        "key-poses": Protocol("controller", partial(key_poses, evaluator, clips, episodes)),
        "path": task(tasks.path),
        "path-low": task(partial(tasks.path, lowest=0.5)),
        "path-terrain": task(tasks.path, uneven=True),
        "reach": task(tasks.reach),
        "reach-terrain": task(tasks.reach, uneven=True),
        "sit": seat("sit"),
        "sit-rough": seat("sit", "rough"),
        "sit-and-leave": seat("sit", leaves=True),
        "lie": seat("lie"),
        "lie-and-leave": seat("lie", leaves=True),
        "text": Protocol("controller", partial(follow_prompts, evaluator, max(1, episodes // 40)), "text"),
        "text-sentences": Protocol("controller", partial(follow_sentences, evaluator), "text", slow=True),
        "text-warnings": Protocol("controller", partial(check_warnings, evaluator), "text", slow=True),
        "get-up": task(falls.get_up),
        "get-up-falls": Protocol("controller", partial(falls.real_falls, evaluator, episodes), slow=True),
        "knock-down": task(falls.knock_down, fewer=4),
        "walk-off": task(partial(tasks.walk_off, clips=clips)),
        "idle": task(tasks.idle, fewer=10),
    }


def _world_protocols(evaluator: Evaluator, episodes: int) -> dict[str, Protocol]:
    def scenes(draw: Callable[[Rng], worlds.Trial], needs: str = "") -> Protocol:
        return Protocol("controller", partial(worlds.run_scenes, evaluator, draw, max(1, episodes // 2)), needs)

    return {
        "room": scenes(worlds.cross_room),
        "step-onto": scenes(partial(worlds.cross_step, depths=(0.6, 2)), "ground"),
        "step-over": scenes(partial(worlds.cross_step, depths=(0.05, 0.6)), "ground"),
        "sit-shapes": scenes(handling.sit_on_shape, "seat"),
        "carry": scenes(handling.carry_box, "parts"),
        "swap-two": scenes(partial(worlds.swap_places, count=2)),
        "swap-eight": scenes(partial(worlds.swap_places, count=8)),
        "bump": scenes(worlds.bump_shoulders),
    }


def _adaptation_protocols(
    evaluator: Evaluator, clips: Sequence[Clip], episodes: int, pairings: Sequence[Pairing]
) -> dict[str, Protocol]:
    quarter, tenth = max(1, episodes // 4), max(1, episodes // 10)
    # At 200 episodes, eight behaviours are each done twice on the left, the right and both.
    gestures = max(1, 48 * episodes // 200)
    without_adapter = partial(part_adaptation.without_adapter, evaluator, gestures)
    unmasked = cache(partial(entropy.visit, evaluator, clips, quarter, masked=False))

    def masked() -> Result:
        return entropy.compared(entropy.visit(evaluator, clips, quarter, masked=True), unmasked())

    return {
        "adapt-text": Protocol("adapter", partial(part_adaptation.adapt_to_text, evaluator, gestures)),
        "adapt-controller": Protocol("controller", partial(without_adapter, given_hands=True)),
        "adapt-none": Protocol("controller", partial(without_adapter, given_hands=False)),
        "adapt-clips": Protocol("adapter", partial(part_adaptation.adapt_to_clips, evaluator, clips, quarter)),
        "adapt-switching": Protocol("adapter", partial(part_adaptation.switch_parts, evaluator, clips, episodes)),
        "adapt-behaviours": Protocol("adapter", partial(part_adaptation.show_behaviours, evaluator, gestures)),
        "adapt-moving": Protocol("adapter", partial(adapted_limbs.on_the_move, evaluator, clips, episodes)),
        "adapt-kick": Protocol(
            "adapter", partial(adapted_limbs.kicks, evaluator, clips, max(1, episodes // 2)), slow=True
        ),
        "steering-masked": Protocol("controller", partial(entropy.steer_masked, evaluator, episodes), "parts"),
        "entropy": Protocol("controller", unmasked, "text"),
        "entropy-masked": Protocol("controller", masked, "parts"),
        **{one.name: Protocol("adapter", partial(compose, evaluator, one, tenth)) for one in pairings},
    }


def _robot_protocols(evaluator: Evaluator, clips: Sequence[Clip], episodes: int) -> dict[str, Protocol]:
    walks = robots.walking_clips(clips)
    punch = partial(robots.walk_punch, evaluator, max(1, episodes // 2))

    def walking(model: str) -> Protocol:
        return Protocol(model, lambda: robots.tracked_closely(score_tracking(evaluator, walks, "full", model)))

    return {
        **{f"{name}-walking": walking(_MODELS[name]) for name in ("tracker", "full") if walks},
        "walk-punch": Protocol("adapter", partial(punch, altered=False)),
        "walk-punch-altered": Protocol("adapter", partial(punch, altered=True)),
    }


def protocols(
    evaluator: Evaluator,
    clips: Sequence[Clip],
    hard: Mapping[str, Sequence[Clip]],
    episodes: int,
    pairings: Sequence[Pairing] = (),
) -> dict[str, Protocol]:
    """`hard` holds clips of any of `HARD_KINDS`, which are reported on their own."""

    def rows(own: Evaluator) -> dict[str, Protocol]:
        known = _clip_protocols(own, clips, hard) | _task_protocols(own, clips, episodes)
        known |= _world_protocols(own, episodes) | _adaptation_protocols(own, clips, episodes, pairings)
        if follows_papers(own.body):
            return known
        return {name: known[name] for name in _FOR_ANY_BODY} | _robot_protocols(own, clips, episodes)

    unaided = rows(replace(evaluator, aids=False))
    known = {}
    for name, protocol in rows(evaluator).items():
        known[name] = protocol
        if name in _AIDED:
            known[f"{name}-unaided"] = unaided[name]
    return known
