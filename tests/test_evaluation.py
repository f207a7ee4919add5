"""Every protocol can fail. Most of the motion here is made up, and only scored."""

import json
import math
import os
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from maskmime.body import humanoid, load_body
from maskmime.control.inference.weights import PRETRAINED
from maskmime.control.rollout.runner import Recording
from maskmime.control.rollout.tracking import track_clips
from maskmime.errors import InputError
from maskmime.evaluation import falls, robots, tasks
from maskmime.evaluation.ablations import STAGES
from maskmime.evaluation.clips import score_clip, summarise_clips
from maskmime.evaluation.compositions import COMPOSITIONS, Pairing, find_pairings
from maskmime.evaluation.entropy import normalised_entropy
from maskmime.evaluation.episodes import Rollout, score_episodes, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.protocols import HARD_KINDS, protocols
from maskmime.evaluation.results import summarise
from maskmime.geometry.rotations import about_axis, matrix_to_quat
from maskmime.motion.clip import Clip, save_clip
from maskmime.world import EMPTY
from maskmime.world.terrain import FLAT

BODY = humanoid()


def recorded(qpos, *, diverged=False):
    return Recording(qpos, np.zeros(0), np.zeros(0), diverged)


def still(pose, frames):
    return np.tile(pose, (frames, 1))


def joint(name):
    """Where a ball joint's quaternion is in `qpos`."""
    return BODY.quat_address[BODY.index(name)]


def turned(qpos, name, axis, angles):
    qpos = qpos.copy()
    qpos[:, joint(name)] = matrix_to_quat(about_axis(axis, angles))
    return qpos


class Statue(Evaluator):
    """Whatever it is told, it keeps its first pose."""

    def track(self, clips, *asked):
        return [self.follow_live(clip) for clip in clips]

    follow = track

    def follow_live(self, clip):
        return recorded(still(clip[0], len(clip)))

    def play(self, scene):
        objects = [[*thing.start.position, 1, 0, 0, 0] for thing in scene.world.movable]
        return recorded(still(np.concatenate([*(one.start for one in scene.characters), *objects]), scene.frames + 1))

    def record(self, episodes, first_seed):
        return [recorded(still(BODY.standing if one.qpos is None else one.qpos, one.frames)) for one in episodes]


def rows(evaluator, clip, episodes=2):
    hard = {kind: [replace(clip, name=kind)] for kind in HARD_KINDS}
    pairings = [Pairing(name, clip, clip, composition.parts[0]) for name, composition in COMPOSITIONS.items()]
    return protocols(evaluator, [clip], hard, episodes, pairings)


def strictest(result):
    return result.success if result.strict_success is None else result.strict_success


def scored(draw, move, count=20):
    """Of a figure that is carried along as `move(episode, qpos)` says."""
    episodes, rollouts = [draw(BODY, rng) for rng in seeded(count)], []
    for episode in episodes:
        move(episode, qpos := still(BODY.standing, episode.frames))
        rollouts.append(Rollout.of(BODY, recorded(qpos), episode.frames, FLAT))
    return summarise(score_episodes(episodes, rollouts))


@pytest.fixture(scope="module")
def statue(walk):
    return rows(Statue(BODY), Clip(walk.qpos, "walk"))


UNMOVED = ("idle", "text-captions", "text-warnings", "get-up-falls", "adapt-kick")
"""A statue passes the first, test_acts.py has the next two, and the last two have tests of their own."""


def test_a_statue_that_lies_down_never_gets_up_and_one_that_stands_gives_nothing_to_measure(statue):
    class Toppled(Statue):
        def record(self, episodes, first_seed):
            return [recorded(still(BODY.clear_of(BODY.lying, FLAT.under), one.frames)) for one in episodes]

    assert falls.real_falls(Toppled(BODY), 2).success == 0
    with pytest.raises(InputError, match="no push knocked"):
        statue["get-up-falls"].run()


def test_a_statue_does_not_kick_and_a_walk_has_no_kick_to_try(statue):
    rotations = np.repeat(BODY.kinematics(BODY.standing)[1][None], 70, 0)
    leg, lift = BODY.indices(*BODY.parts["left_leg"]), -1.4 * np.sin(np.linspace(0, np.pi, 70)) ** 4
    rotations[:, leg] = about_axis(1, lift)[:, None] @ rotations[:, leg]
    kick = Clip(BODY.qpos_from(np.tile(BODY.standing[:3], (70, 1)), rotations))
    assert rows(Statue(BODY), kick)["adapt-kick"].run().success == 0
    with pytest.raises(InputError, match="no kick"):
        statue["adapt-kick"].run()


@pytest.mark.parametrize("name", [name for name in rows(Statue(BODY), Clip(np.zeros(0))) if name not in UNMOVED])
def test_a_statue_fails(statue, name):
    result = statue[name].run()
    if name == "text":
        assert result.episodes == 30 and len(result.failed) == 29 and "remain exactly" not in str(result.failed)
    elif name == "text-sentences":
        assert result.episodes == 60 and len(result.failed) == 58 and "don't wave" not in result.failed
    else:
        assert strictest(result) == 0


def test_a_statue_fails_the_robots_protocols(walk):
    near = score_clip(BODY, walk.qpos[:20], recorded(still(walk.qpos[0], 20)), "full")
    assert near.success and robots.tracked_closely({"walk": near}).success == 0
    assert strictest(robots.walk_punch(Statue(BODY), 1, altered=True)) == 0


def test_a_statue_meets_the_papers_reach_now_and_then_but_never_the_strict_one():
    result = scored(tasks.reach, lambda episode, qpos: None, 40)
    assert result.success > 0.05 and result.strict_success == 0
    assert result.over_all_runs["error_cm"] > 1.5 * result.figures["error_cm"]


@pytest.mark.parametrize(("shift", "strict"), [((0, 0, 0), 1), ((0.3, 0, 0), 0), ((0, 0, -0.3), 0)])
def test_idling_must_neither_wander_nor_sag(shift, strict):
    def move(episode, qpos):
        qpos[:, :3] += np.linspace(0, 1, len(qpos))[:, None] * shift

    result = scored(tasks.idle, move, 1)
    assert (result.success, result.strict_success) == (1, strict)


def test_sliding_upright_along_a_low_path_meets_only_the_papers_limit():
    def move(episode, qpos):
        for arc in episode.commands:
            for time in range(arc.start, arc.end + 1):
                qpos[time, :2] = arc.position(time).real, arc.position(time).imag

    result = scored(lambda body, rng: tasks.path(body, rng, lowest=0.5), move, 4)
    assert (result.success, result.strict_success) == (1, 0) and result.figures["low_height_error_cm"] > 55


def steered(pace):
    """Facing as it is told, and at `pace(frames)` times the speed."""

    def move(episode, qpos):
        for steer in episode.commands:
            frames = np.arange(steer.start + 1, steer.end + 1)
            along = np.cumsum(pace(frames) * steer.speed / 30)[:, None]
            qpos[frames, :2] = qpos[steer.start, :2] + along * [math.cos(steer.direction), math.sin(steer.direction)]
            qpos[frames, 3:7] = matrix_to_quat(about_axis(2, steer.facing))

    return scored(tasks.steering, move, 4)


def test_turning_on_the_spot_meets_only_the_papers_steering():
    result = steered(np.zeros_like)
    assert (result.success, result.strict_success) == (1, 0)


def test_a_lurch_cancels_in_the_mean_speed_but_not_frame_by_frame():
    result = steered(lambda frames: 2 * (frames % 2))
    assert (
        result.strict_success == 1 and result.figures["error_cm/s"] < 0.01 and result.figures["frame_error_cm/s"] > 60
    )


def test_a_lost_kick_shows_in_the_worst_joint_and_the_peaks_but_not_in_the_mean():
    standing = still(BODY.standing, 120)
    kicks = turned(standing, "right_hip", 1, -1.4 * np.sin(np.linspace(0, 2 * math.pi, 120)) ** 8)
    tries = {"copy": kicks, "late": np.roll(kicks, 2, 0), "lost": standing}
    copy, late, lost = (
        summarise_clips({name: score_clip(BODY, kicks, recorded(tries[name]), "full")}) for name in tries
    )
    assert copy.figures == {
        "arm_inside_%": 0,
        "error_mm": 0,
        "worst_joint_mm": 0,
        "peaks_kept_%": 100,
        "jerk_of_reference_%": pytest.approx(100),
        "ankle_peaks": 2,
    }
    assert copy.strict_success == 1 and late.figures["peaks_kept_%"] == 100
    assert (lost.success, lost.strict_failed) == (1, ["lost"]) and lost.figures["error_mm"] < 50
    assert lost.figures["worst_joint_mm"] > 1000 and lost.figures["peaks_kept_%"] == 0


@pytest.mark.parametrize("model", ["tracker", "controller"])
def test_motion_that_no_network_made_is_tracked(model):
    """The fixture `walk` is the controller's own, which flatters it. This flaps both arms and twists the trunk."""
    wave = np.sin(np.linspace(0, 3 * math.pi, 120))
    clip = turned(still(BODY.standing, 120), "spine2", 2, 0.5 * wave)
    clip = turned(turned(clip, "left_shoulder", 0, 0.7 * wave - 0.3), "right_shoulder", 0, 0.7 * wave + 0.3)
    tracked, statue = (
        score_clip(BODY, clip, next(iter(evaluator(BODY).track([clip], "full", model, EMPTY))), "full")
        for evaluator in (Evaluator, Statue)
    )
    assert tracked.strict and not statue.strict and tracked.figures["error_mm"] < 0.4 * statue.figures["error_mm"]


def test_jitter_shows_in_the_jerk(walk):
    shaky = walk.qpos.copy()
    shaky[::2, 2] += 0.005
    score = score_clip(BODY, walk.qpos, recorded(shaky), "full")
    assert score.strict and score.figures["error_mm"] < 5 and score.figures["jerk_of_reference_%"] > 400


def test_an_unstable_run_fails_and_counts_in_the_error_over_all_runs(walk):
    runs = {"sound": recorded(walk.qpos), "unstable": recorded(walk.qpos[:-5], diverged=True)}
    result = summarise_clips({name: score_clip(BODY, walk.qpos, run, "full") for name, run in runs.items()})
    assert result.failed == ["unstable"] and result.figures["error_mm"] == 0 < result.over_all_runs["error_mm"]


def test_a_fall_fails_an_episode_that_scores_well():
    def move(episode, qpos):
        qpos[900] = BODY.lying

    assert scored(tasks.idle, move, 1).success == 0


@pytest.mark.parametrize("name", ["adapt-text", "adapt-clips", "adapt-switching", "walk-and-circle", "walk-punch"])
def test_a_walk_whose_arms_hang_meets_only_the_lenient_success(walk, name):
    """The adapter runs, and its work is then taken out of the recording."""
    made = []

    class ArmsDown(Evaluator):
        def record(self, episodes, first_seed):
            recordings = super().record(episodes, first_seed)
            made.append(
                summarise(score_episodes(episodes, [Rollout.of(BODY, recordings[0], episodes[0].frames, FLAT)]))
            )
            for link in BODY.parts["arms"]:
                recordings[0].qpos[:, joint(link)] = BODY.standing[joint(link)]
            return recordings

    spread = Clip(turned(turned(walk.qpos, "left_shoulder", 0, 0), "right_shoulder", 0, 0), "spread")
    pairing = Pairing("walk-and-circle", Clip(walk.qpos), spread, "arms")
    if name == "walk-punch":
        result = robots.walk_punch(ArmsDown(BODY), 1, altered=False)
    else:
        result = protocols(ArmsDown(BODY), [spread], {}, 1, [pairing])[name].run()
    assert made[0].strict_success == 1 and (result.success, result.strict_success) == (1, 0)


def test_the_row_without_the_adapter_walks_and_does_not_track(walk):
    result = rows(Evaluator(BODY), Clip(walk.qpos))["adapt-none"].run()
    assert (result.success, result.strict_success) == (1, 0) and result.figures["tracking_mm"] > 150


def test_the_unaided_rows_turn_the_aids_off(walk):
    known = rows(Evaluator(BODY), Clip(walk.qpos[:40]), 1)
    for name in ("feet", "reach"):
        assert known[name].run().over_all_runs != known[f"{name}-unaided"].run().over_all_runs


def test_alone_each_clip_moves_as_a_lone_characters_does(walk):
    clips = [walk.qpos[:20], walk.qpos[60:90]]
    (lone,) = track_clips(BODY, clips[1:], "vr", "controller", None)
    _, alone = Evaluator(BODY, alone=True).track(clips, "vr", "controller", EMPTY)
    _, batched = Evaluator(BODY).track(clips, "vr", "controller", EMPTY)
    assert np.array_equal(alone.qpos, lone.qpos) and not np.allclose(batched.qpos, lone.qpos, rtol=0, atol=1e-5)


def test_alone_or_not_an_episode_keeps_its_seed():
    episodes = [tasks.idle(BODY, rng)._replace(seconds=1) for rng in seeded(2)]
    batched, alone = ([one.positions for one in Evaluator(BODY, alone=on).rollouts(episodes)] for on in (False, True))
    assert np.abs(alone[1] - batched[1]).max() < np.abs(alone[1] - batched[0]).max() / 2


def test_live_vr_knows_nothing_of_the_next_frame(walk):
    clip = walk.qpos[:30]
    other = np.concatenate([clip[:20], still(clip[19], 10)])
    live = [Evaluator(BODY).follow_live(one).qpos for one in (clip, other)]
    assert len(live[0]) == 30 and np.array_equal(live[0][:20], live[1][:20]) and (live[0][20] != live[1][20]).any()


def test_the_range_set_is_floor_and_acrobatic_clips_and_never_broken_ones(cli, tmp_path):
    flying = still(BODY.standing, 12)
    flying[3:, 2] += 2
    for kind in ("upright", "floor", "acrobatic", "noisy", "broken"):
        save_clip(tmp_path / f"clips/{kind}.npz", Clip(flying, split="test", kind=kind), BODY)
    cli("eval", tmp_path / "clips", "--only", "range-tracker", "range-full", "--json", tmp_path / "a.json")
    results = json.loads((tmp_path / "a.json").read_text())["results"]
    assert [result["failed"] for result in results.values()] == [["floor", "acrobatic"]] * 2


def test_the_slow_rows_ask_for_the_best_model(walk):
    asked = []

    class Listening(Statue):
        def track(self, clips, joints, model, world):
            asked.append((joints, model))
            return super().track(clips)

    slow = {name: one for name, one in rows(Listening(BODY), Clip(walk.qpos)).items() if one.slow and "best" in name}
    assert {name: one.run().episodes for name, one in slow.items()} == {"best": 1, "range-best": 2}
    assert set(asked) == {("full", "best")}


@pytest.mark.parametrize(("visits", "entropy"), [([0, 1, 2, 3], 1), ([0.1, 0.9, -3, 1.2], 0.5), ([2, 2.2, 1.9], 0)])
def test_entropy_of_visits_to_four_frames(visits, entropy):
    assert normalised_entropy(np.array(visits)[:, None], np.arange(4.0)[:, None]) == pytest.approx(entropy)


def test_compositions_take_the_clips_that_a_library_has():
    standing = still(BODY.standing, 90)
    kicking = turned(standing, "right_hip", 1, -1)
    library = [Clip(standing, "a", "high jump"), Clip(kicking, "b", "Front Kick"), Clip(standing, "c", "walk")]
    found = [(name, kept.name, adapted.name, part) for name, kept, adapted, part in find_pairings(BODY, library)]
    assert found == [("jump-and-kick", "a", "b", "right_leg")]


def test_eval_trains_missing_ablations_and_compares_them(cli, library, monkeypatch, tmp_path):
    calls = []

    def train(library, folder, minutes, origin, device, console, updates):
        calls.append((minutes, origin, device, updates))
        for name in STAGES:
            shutil.copytree(
                PRETRAINED, folder / name, ignore=shutil.ignore_patterns("*.safetensors", "tracker.*", "g1")
            )

    stand_in = type(sys)("maskmime.learn.runner.ablations")
    stand_in.train_ablations = train
    monkeypatch.setitem(sys.modules, stand_in.__name__, stand_in)
    # These are the flags' older names.
    words = "--arms", tmp_path / "runs", "--arm-minutes", 3, "--episodes", 1, "--json", tmp_path / "a.json"
    status, printed = cli("eval", library, *words)
    found = json.loads((tmp_path / "a.json").read_text())["arms"]
    assert status == 0 and calls == [(3, "pretrained", "cpu", None)] and "0.745" in printed and "55 mm" in printed
    assert len(found) == 7 and 0 < found["unmasked/entropy"]["figures"]["entropy"] < 1
    assert found["invariant/adapt-text"]["strict_success"] == 1


@pytest.mark.skipif("MENAGERIE_ROOT" not in os.environ, reason="needs MENAGERIE_ROOT")
def test_the_g1_walks_and_punches_with_altered_physics():
    result = robots.walk_punch(Evaluator(load_body("g1")), 6, altered=True)
    assert result.success > 0.8 and result.figures["tracking_mm"] < 40 and result.figures["speed_error_cm/s"] < 5
