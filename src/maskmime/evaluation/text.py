"""The protocols for text: behaviours in new words, sentences with structure, people's captions, and warnings."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import Command, TextCommand
from maskmime.control.results.report import Report, make_report
from maskmime.control.scene.loader import load_scene
from maskmime.control.sentences import plan
from maskmime.errors import InputError, PromptWarning
from maskmime.evaluation.caption_match import matches, statistics
from maskmime.evaluation.episodes import Episode, Rollout
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.evaluation.sentences import OBJECTS, SENTENCES, Events
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.clip import Clip

_SECONDS = 6
_SHORTEST_CAPTION = 1.5
_BATCH = 64
_SETTLED = 45
"""The first frame of any mean."""


class Motion:
    """What the rules look at. Joints are [T, 3]: ahead of the root, to its left, and the height."""

    def __init__(self, body: Body, rollout: Rollout) -> None:
        pelvis, facings = rollout.positions[:, 0], rollout.facings
        self.body = body
        self.joints = to_heading_frame(rollout.positions, pelvis[:, :2], facings)
        steps = to_heading_frame(pelvis[1:, None], pelvis[:-1], facings[1:])[_SETTLED:, 0, :2]
        self.forward, self.leftward = steps.mean(0) * CONTROL_HZ
        self.speed = math.hypot(self.forward, self.leftward)
        self.turned = math.degrees(np.unwrap(facings)[-1] - facings[0])

    def __getitem__(self, joint: str) -> Array:
        return self.joints[:, self.body.index(joint)]

    def mean(self, joint: str) -> Array:
        return np.asarray(self[joint][_SETTLED:].mean(0))

    def lifts(self, side: str, above: float) -> bool:
        """That hand stays so high, and the other does not."""
        other = {"left": "right", "right": "left"}[side]
        return bool(self.mean(f"{side}_hand")[2] > above and self.mean(f"{other}_hand")[2] < 1.2)

    def waves(self, side: str) -> bool:
        sway = self[f"{side}_hand"][_SETTLED:] - self[f"{side}_shoulder"][_SETTLED:]
        return self.lifts(side, 1.45) and bool(np.ptp(sway, axis=0).max() > 0.15)

    def punches(self, side: str) -> bool:
        ahead, _, height = self[f"{side}_hand"].T
        thrust = np.diff(ahead[CONTROL_HZ:]).max() * CONTROL_HZ
        return bool(ahead.max() > 0.55 and height[ahead.argmax()] > 1.15 and thrust > 1.5)

    def kicks(self, side: str) -> bool:
        ahead, _, height = self[f"{side}_ankle"].T
        return bool(((ahead > 0.4) & (height > 0.4)).any())

    def airborne(self) -> bool:
        feet = self.joints[:, self.body.indices(*self.body.soles), 2].min(1)
        return bool(((feet > 0.08) & (self["pelvis"][:, 2] > 1.08)).any())

    def liveliness(self, *joints: str) -> float:
        return float(np.mean([norm(np.diff(self[joint][_SETTLED:], axis=0)).mean() for joint in joints])) * CONTROL_HZ


_HANDS, _FEET = ("left_hand", "right_hand"), ("left_ankle", "right_ankle")
RULES: dict[str, Callable[[Motion], object]] = {
    "remain exactly where you are": lambda m: m.speed < 0.05 and m.liveliness(*_HANDS, *_FEET) < 0.1,
    "wander down the street": lambda m: 0.4 < m.forward < 1.9,
    "take an unhurried walk": lambda m: 0.3 < m.forward < 0.9,
    "walk as if late for a meeting": lambda m: 1.4 < m.forward < 2.1,
    "run to catch the bus": lambda m: m.forward > 2,
    "break into a sprint": lambda m: m.forward > 2,
    "edge backwards away from the door": lambda m: m.forward < -0.3,
    "take lateral steps towards your left": lambda m: m.leftward > 0.25 and abs(m.turned) < 45,
    "rotate your whole body rightwards": lambda m: m.turned < -80 and m.speed < 0.3,
    "wheel round to your left": lambda m: m.turned > 80,
    "drop into a deep squat": lambda m: m["pelvis"][:, 2].min() < 0.65 and m["head"][:, 2].min() > 0.7,
    "leap as high as you can": Motion.airborne,
    "boot the ball with your right foot": lambda m: m.kicks("right"),
    "lash out with a left-footed kick": lambda m: m.kicks("left"),
    "land a blow with your right fist": lambda m: m.punches("right"),
    "throw a quick left-handed punch": lambda m: m.punches("left"),
    "dance like nobody is watching": lambda m: (
        m.liveliness(*_HANDS) > 0.4 and m.liveliness(*_FEET) > 0.15 and m.speed < 0.4
    ),
    "fetch the coin lying on the floor": lambda m: min(m[hand][:, 2].min() for hand in _HANDS) < 0.35,
    "bid farewell by waving your right hand": lambda m: m.waves("right"),
    "give the neighbours a left-handed wave": lambda m: m.waves("left"),
    "get your left hand up high like a pupil": lambda m: m.lifts("left", 1.8),
    "both hands way up in the air": lambda m: all(m.mean(hand)[2] > 1.75 for hand in _HANDS),
    "spread your arms like wings": lambda m: all(abs(m.mean(hand)[1]) > 0.6 for hand in _HANDS),
    "bow before the king": lambda m: m["head"][:, 2].min() < 1.4 and m["head"][:, 0].max() > 0.25,
    "have a sip of tea": lambda m: norm(m.mean("right_hand") - m.mean("head")) < 0.3,
    "shuffle along like a brain-hungry zombie": lambda m: m.forward > 0.25 and all(m.mean(h)[0] > 0.4 for h in _HANDS),
    "creep past the sleeping guard": lambda m: 0.25 < m.forward < 1 and m.mean("head")[2] < 1.45,
    "parade like a marching band": lambda m: m.forward > 0.3 and m["left_knee"][_SETTLED:, 2].max() > 0.65,
    "walk the way a ninety-year-old does": lambda m: 0.2 < m.forward < 0.7 and m.mean("head")[0] > 0.2,
    "stroll on, waving your left hand": lambda m: m.forward > 0.4 and m.waves("left"),
}


def follow_prompts(evaluator: Evaluator, seeds: int) -> Result:
    """A prompt that is only a pace tests the reading and the planner, and shows the controller no text at all."""

    def episode(prompt: str, seed: int) -> Episode:
        scene = {"seconds": _SECONDS, "goals": [{"text": prompt}]}
        commands = load_scene(scene, evaluator.body, evaluator.weights, seed).commands
        sort = "manners_and_gestures" if any(map(_shows_text, commands)) else "paces"

        def score(rollout: Rollout) -> Score:
            shown = bool(RULES[prompt](Motion(evaluator.body, rollout))) and not rollout.down.any()
            return Score(shown, {f"{sort}_%": 100 * shown})

        return Episode(_SECONDS, commands, score, name=prompt)

    with warnings.catch_warnings(action="ignore", category=PromptWarning):
        result = evaluator.run([episode(prompt, seed) for prompt in RULES for seed in range(seeds)])
    return result.adding(result.over_all_runs)


def _shows_text(command: Command) -> bool:
    return not isinstance(command, TextCommand) or bool(command.asks.act) or command.labels[1:] != (None, None)


def perform(
    evaluator: Evaluator, prompts: Sequence[tuple[str, float | None]], objects: Sequence[Mapping[str, Any]] = ()
) -> Iterator[tuple[Array, Report]]:
    """The `qpos` and the report of each prompt's plan, for so many seconds or its own. Prompt i has the seed i."""
    body, weights, size = evaluator.body, evaluator.weights, 1 if evaluator.alone else _BATCH
    for first in range(0, len(prompts), size):
        scenes = []
        for seed, (prompt, seconds) in enumerate(prompts[first : first + size], first):
            with warnings.catch_warnings(action="ignore", category=PromptWarning):
                try:
                    goals, seconds, _ = plan(prompt, objects=objects, seconds=seconds, weights=weights)
                except InputError:
                    # A prompt that is refused is scored as standing still.
                    goals, seconds = [], seconds or _SECONDS
                scenes.append(load_scene({"seconds": seconds, "objects": objects, "goals": goals}, body, weights, seed))
        world = scenes[0].world
        episodes = [
            Episode(one.frames / CONTROL_HZ, one.commands, lambda _: Score(True), one.start, world=world)
            for one in scenes
        ]
        for scene, recording in zip(scenes, evaluator.record(episodes, first), strict=True):
            qpos = np.pad(recording.qpos, ((0, scene.frames + 1 - len(recording.qpos)), (0, 0)), "edge")
            report = make_report(body, scene.commands, qpos, world)
            yield qpos, replace(report, fell_at=len(recording.qpos) / CONTROL_HZ) if recording.diverged else report


def follow_sentences(evaluator: Evaluator) -> Result:
    """Each lasts as long as its plan. Strict success also asks that the report misses nothing."""
    scores = {}
    among = [prompt for prompt in SENTENCES if any(str(thing["name"]) in prompt for thing in OBJECTS)]
    for prompts, objects in (([prompt for prompt in SENTENCES if prompt not in among], ()), (among, OBJECTS)):
        takes = perform(evaluator, [(prompt, None) for prompt in prompts], objects)
        for prompt, (qpos, report) in zip(prompts, takes, strict=True):
            try:
                done = bool(SENTENCES[prompt](Events(evaluator.body, qpos)))
            except IndexError:  # The rule asked when something began that never did.
                done = False
            scores[prompt] = Score(done and report.fell_at is None, strict=all(goal.met for goal in report.goals))
    return summarise(scores)


def match_captions(evaluator: Evaluator, clips: Sequence[Clip]) -> Result:
    """Each timed caption is animated from standing for as long as it spans. It succeeds if there is no fall."""
    body = evaluator.body
    spans = [(clip, one) for clip in clips for one in clip.segments if one.end - one.start >= _SHORTEST_CAPTION]
    if len({clip.name for clip, _ in spans}) < 2:
        raise InputError("caption match needs timed captions on several test clips; import them with --index")
    frames = (clip.qpos[round(one.start * CONTROL_HZ) : round(one.end * CONTROL_HZ) + 1] for clip, one in spans)
    real = np.array([statistics(body, body.kinematics(qpos)[0]) for qpos in frames])
    made, scores = [], {}
    takes = perform(evaluator, [(one.caption, one.end - one.start) for _, one in spans])
    for index, ((clip, _), (qpos, report)) in enumerate(zip(spans, takes, strict=True)):
        made.append(statistics(body, body.kinematics(qpos)[0]))
        scores[f"{clip.name} {index}"] = Score(report.fell_at is None)
    share = matches(np.array(made), real, [clip.name for clip, _ in spans]).mean()
    return summarise(scores).adding({"match_%": 100 * float(share)})


def check_warnings(evaluator: Evaluator) -> Result:
    """A success is an unknown act that warns, or a known one that does not. Nothing is simulated."""
    scores = {}
    for sort, prompts in yaml.safe_load(Path(__file__).with_name("acts.yaml").read_text()).items():
        for prompt in prompts:
            with warnings.catch_warnings(record=True, action="always", category=PromptWarning) as caught:
                load_scene({"seconds": _SECONDS, "goals": [{"text": prompt}]}, evaluator.body, evaluator.weights)
            warned = any(issubclass(one.category, PromptWarning) for one in caught)
            scores[prompt] = Score(warned == (sort == "unknown"), {f"{sort}_warned_%": 100 * warned})
    result = summarise(scores)
    return result.adding(result.over_all_runs)
