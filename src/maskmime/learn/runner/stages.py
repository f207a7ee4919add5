"""The stages of training: which learner each uses, what it starts from, and how its result is exported."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from maskmime.body import Body
from maskmime.body.joint_range import within_range
from maskmime.control.inference.session import OnnxPolicy
from maskmime.control.inference.student import ARMS, ROUTES, Scope, has_student
from maskmime.control.inference.weights import checksum, has_stage, read_card, weights_folder
from maskmime.errors import InputError
from maskmime.learn.algorithms.base import Learner
from maskmime.learn.algorithms.dagger import StudentLearner, make_student
from maskmime.learn.algorithms.distillation import ControllerLearner
from maskmime.learn.algorithms.expert_tuning import ExpertTuning
from maskmime.learn.algorithms.masked_prior import PriorLearner
from maskmime.learn.algorithms.ppo import Ppo
from maskmime.learn.algorithms.residual import AdapterLearner
from maskmime.learn.algorithms.supertrack import SuperTrack
from maskmime.learn.config import (
    AdapterSettings,
    ControllerSettings,
    EnvSettings,
    PriorSettings,
    StageSettings,
    StudentSettings,
    TrackerSettings,
)
from maskmime.learn.data.augmentation import (
    AugmentedMotions,
    augment_for_adapter,
    augment_for_controller,
    augment_for_tracker,
    range_variants,
)
from maskmime.learn.data.motion_lib import MotionLib
from maskmime.learn.data.self_replay import act_takes, with_self_replay
from maskmime.learn.data.terrain import FlatTerrain, TrainingTerrain
from maskmime.learn.export.expert import estimated_windows
from maskmime.learn.export.graphs import AdapterGraph, ControllerGraph, StudentGraph, TrackerGraph, export
from maskmime.learn.features.kinematics import Kinematics, kinematics_of
from maskmime.learn.models.adapter import Adapter
from maskmime.learn.models.controller import Controller, Variant
from maskmime.learn.models.tracker import Tracker
from maskmime.learn.models.world_model import WorldModel
from maskmime.learn.runner.loop import Build, Stage
from maskmime.learn.utils import checkpoint, distributed
from maskmime.learn.utils.checkpoint import Saved
from maskmime.motion.clip import Clip


def load_tracker(folder: Path, kinematics: Kinematics) -> Tracker:
    tensors, card = checkpoint.load_weights(folder, "tracker", kinematics.body)
    tracker = Tracker(kinematics, card["settings"]["width"], card["settings"].get("layers", 0))
    checkpoint.restore(tracker, tensors, "tracker")
    return tracker


def load_controller(folder: Path, kinematics: Kinematics) -> Controller:
    tensors, card = checkpoint.load_weights(folder, "controller", kinematics.body)
    settings = card["settings"]
    controller = Controller(kinematics, settings["prior_width"], settings["width"], Variant.of(settings))
    checkpoint.restore(controller, tensors, "controller")
    return controller


def export_tracker(run: Path, body: Body) -> None:
    export(TrackerGraph(load_tracker(run, kinematics_of(body))), run / "tracker.onnx", body)


def export_controller(run: Path, body: Body) -> None:
    kinematics = kinematics_of(body)
    tracker = load_tracker(run, kinematics) if read_card(run, "controller", body).get("expert") else None
    export(ControllerGraph(load_controller(run, kinematics), tracker), run / "controller.onnx", body)


def renew_expert(run: Path, origin: Path, body: Body) -> None:
    """Put the run's tracker into its controller's graph, unless it is there. What the run lacks is the origin's."""
    for stage in ("controller", "adapter"):
        if not has_stage(run, stage):
            checkpoint.copy_weights(origin, run, stage)
    card = read_card(run, "controller", body)
    if card.get("expert_sha256") != (tracker := checksum(run / "tracker.safetensors")):
        students = [scope for scope in (ROUTES, ARMS) if has_student(run, body, scope)]
        export_controller(run, body)
        checkpoint.mark_exported(run, "controller", card | {"expert_sha256": tracker})
        for scope in students:
            # The expert has no part in what a student learned.
            teacher = {"teacher": scope.teacher(run, body)}
            checkpoint.save_card(run, scope.stage, read_card(run, scope.stage, body) | teacher)


def export_adapter(run: Path, body: Body) -> None:
    tensors, _ = checkpoint.load_weights(run, "adapter", body)
    layers = sum(name.startswith("adapter.") and name.endswith(".query.weight") for name in tensors)
    adapter = Adapter(kinematics_of(body), len(tensors["adapter.read.weight"]), layers)
    checkpoint.restore(adapter, tensors, "adapter")
    export(AdapterGraph(adapter), run / "adapter.onnx", body)


def export_student(scope: Scope, run: Path, body: Body) -> None:
    tensors, card = checkpoint.load_weights(run, scope.stage, body)
    student = make_student(scope, kinematics_of(body), card["settings"]["width"])
    checkpoint.restore(student, tensors, scope.stage)
    export(StudentGraph(student, scope.inputs), run / f"{scope.stage}.onnx", body)


def _holder(body: Body, stage: str, run: Path, origin: str | None, purpose: str) -> Path:
    """The run if it has that stage's weights, and otherwise the origin."""
    if not has_stage(run, stage) and origin is None:
        raise InputError(f"{run}: holds no {stage} to {purpose}; train one there first, or add --from pretrained")
    folder = run if has_stage(run, stage) else weights_folder(origin, body)
    read_card(folder, stage, body)
    return folder


def _inherited(body: Body, stage: str, origin: str | None) -> Saved | None:
    """A folder that lacks the stage still serves, by what the stage learns from."""
    folder = weights_folder(origin, body)
    return checkpoint.load_weights(folder, stage, body) if origin and has_stage(folder, stage) else None


def _world_model(folder: Path, stage: str, motion_lib: MotionLib, kinematics: Kinematics, width: int) -> WorldModel:
    world_model = WorldModel(kinematics, motion_lib.terrain, width)
    if not checkpoint.restore(world_model, checkpoint.load_weights(folder, stage, kinematics.body)[0], "dynamics"):
        world_model.normaliser.fit(motion_lib.sample_features())
    return world_model


def _simulating(
    body: Body,
    stage: Callable[[Body, Sequence[Clip], TrainingTerrain, np.random.Generator], AugmentedMotions],
    make: Callable[[MotionLib, Kinematics, int], Learner],
    env: EnvSettings,
    takes: Sequence[Clip] = (),
) -> Build:
    """`stage` makes the references that the learner needs besides the clips. The `takes` are replayed among them."""

    def build(clips: Sequence[Clip], run: Path, seed: int) -> Learner:
        rng = np.random.default_rng(seed)
        kinematics = kinematics_of(body)
        # A clip is eased in the same way when it is followed.
        clips = [replace(clip, qpos=within_range(body, clip.qpos)) for clip in clips]
        clips = with_self_replay(body, clips, run, takes)
        terrain = TrainingTerrain(body, rng) if body.capabilities.terrain else FlatTerrain(body)
        augmented = AugmentedMotions() if terrain.is_flat else stage(body, clips, terrain, rng)
        unseated = [clip for clip in clips if clip.kind != "seat"]
        unseated += range_variants(body, clips) if env.range_share else []
        return make(MotionLib(unseated, kinematics, terrain, augmented), kinematics, seed)

    return build


def _width(saved: Saved) -> int:
    return int(saved[1]["settings"]["model"]["width"])


def _same_model(first: Saved, second: Saved) -> bool:
    """Whether two world models have one width, and see the body in one frame."""
    kinds = [(_width(saved), "dynamics.frame.tilts" in saved[0]) for saved in (first, second)]
    return kinds[0] == kinds[1]


def tracker_stage(body: Body, settings: TrackerSettings, origin: str | None = None) -> Stage:
    if settings.learner == "ppo" and settings.model.actors:
        raise InputError("--learner ppo runs in one process on the CPU; leave out --device and --model.actors")
    if settings.expert and (body.is_robot or settings.learner == "ppo"):
        raise InputError("--expert is for the humanoid's model-based learner alone; leave it out")

    def build(motion_lib: MotionLib, kinematics: Kinematics, seed: int) -> Learner:
        if settings.learner == "ppo":
            return Ppo(motion_lib, kinematics, settings, seed)
        if settings.expert:
            return ExpertTuning(motion_lib, kinematics, settings, seed, estimated_windows(kinematics, motion_lib))
        return SuperTrack(motion_lib, kinematics, settings, seed)

    def first_weights() -> Saved | None:
        if origin is None:
            return None
        tensors, card = checkpoint.load_weights(weights_folder(origin, body), "tracker", body)
        # The controller's world model began as the tracker's, and has seen much more since.
        later = _inherited(body, "controller", origin)
        has_own = any(key.startswith("dynamics.") for key in tensors)
        if later and (not has_own or _same_model(later, (tensors, card))):
            tensors |= {key: value for key, value in later[0].items() if key.startswith("dynamics.")}
        return tensors, card

    simulating = _simulating(
        body, augment_for_tracker, build, settings.env, act_takes(origin) if settings.expert else ()
    )
    return Stage("tracker", settings, simulating, first_weights, export_tracker)


def _controller_weights(body: Body, origin: str | None, teacher: Path) -> Saved | None:
    """Without their world model, if that is in the heading frame and the teacher's is in the body frame."""
    if not (saved := _inherited(body, "controller", origin)):
        return None
    tensors, card = saved
    own = checkpoint.load_weights(teacher, "tracker", body)
    if "dynamics.frame.tilts" in own[0] and "dynamics.frame.tilts" not in tensors and _width(own) == _width(saved):
        tensors = {key: value for key, value in tensors.items() if not key.startswith("dynamics.")}
    return tensors, card


def controller_stage(body: Body, settings: ControllerSettings, run: Path, origin: str | None) -> Stage:
    """The teacher is the run's own tracker, or failing that the origin's, which is then copied into the run.

    The copy has no world model, since later training goes on with the controller's.
    """
    if settings.expert and body.is_robot:
        raise InputError("--expert is for the humanoid alone; leave it out")
    teacher = _holder(body, "tracker", run, origin, "learn from")

    def build(motion_lib: MotionLib, kinematics: Kinematics, seed: int) -> Learner:
        checkpoint.copy_weights(teacher, run, "tracker")
        if teacher != run and distributed.is_main():
            checkpoint.drop_world_model(run, "tracker", body)
        world_model = _world_model(teacher, "tracker", motion_lib, kinematics, settings.model.width)
        if isinstance(settings, PriorSettings):
            return PriorLearner(motion_lib, load_tracker(teacher, kinematics), world_model, settings, seed)
        return ControllerLearner(motion_lib, load_tracker(teacher, kinematics), world_model, settings, seed)

    first_weights = partial(_controller_weights, body, origin, teacher)
    return Stage(
        "controller",
        settings,
        _simulating(body, augment_for_controller, build, settings.env),
        first_weights,
        export_controller,
    )


def prior_stage(body: Body, settings: PriorSettings, run: Path, origin: str | None) -> Stage:
    """Goes on from the run's controller, or failing that the origin's, and is saved as the run's controller."""
    base = _holder(body, "controller", run, origin, "go on from")
    first_weights = partial(_controller_weights, body, str(base), _holder(body, "tracker", run, origin, "learn from"))
    return replace(
        controller_stage(body, settings, run, origin), name="prior", first_weights=first_weights, product="controller"
    )


def _has_own_controller(body: Body, run: Path) -> bool:
    """One that an adapter from scratch did not make."""
    if any(checkpoint.checkpoint_path(run, stage).exists() for stage in ("controller", "prior")):
        return True
    from_scratch = has_stage(run, "adapter") and read_card(run, "adapter", body)["settings"]["scratch"]
    return has_stage(run, "controller") and not from_scratch


def adapter_stage(
    body: Body, settings: AdapterSettings, run: Path, origin: str | None, *, inherit: bool = True
) -> Stage:
    """The base is the run's controller, or the origin's. Unless the origin has an adapter, it begins as the tracker."""
    if settings.scratch and _has_own_controller(body, run):
        raise InputError(f"{run}: --scratch would replace its controller; train into a new folder, with --from {run}")
    base = _holder(body, "controller", run, origin, "adapt")
    teacher = _holder(body, "tracker", run, origin, "begin from")
    inherited = _inherited(body, "adapter", origin if inherit and not settings.scratch else None)

    def build(motion_lib: MotionLib, kinematics: Kinematics, seed: int) -> Learner:
        checkpoint.copy_weights(teacher, run, "tracker")
        controller = load_controller(base, kinematics)
        tracker = load_tracker(teacher, kinematics)
        adapter = Adapter(kinematics, *tracker.sizes)
        if settings.scratch:
            controller = Controller(kinematics, controller.widths[0], controller.widths[1], controller.variant)
            for network in (controller, adapter.tracker):
                network.normaliser.load_state_dict(tracker.normaliser.state_dict())
        else:
            checkpoint.copy_weights(base, run, "controller")
            adapter.tracker.load_state_dict(tracker.state_dict())
        world_model = _world_model(base, "controller", motion_lib, kinematics, settings.model.width)
        return AdapterLearner(motion_lib, controller, adapter, world_model, settings, seed)

    def export_both(run: Path, body: Body) -> None:
        export_adapter(run, body)
        if settings.scratch:
            tensors, card = checkpoint.load_weights(base, "controller", body)
            own = checkpoint.load_weights(run, "adapter", body)[0]
            tensors |= {key: value for key, value in own.items() if key.startswith("controller.")}
            checkpoint.save_tensors(run, "controller", tensors, card)
            export_controller(run, body)
            checkpoint.mark_exported(run, "controller", card)

    return Stage(
        "adapter",
        settings,
        _simulating(body, augment_for_adapter, build, settings.env),
        lambda: inherited,
        export_both,
    )


def student_stage(scope: Scope, body: Body, settings: StudentSettings, run: Path, origin: str | None) -> Stage:
    """It always begins afresh. Its teachers are the run's, or the origin's, which are then copied."""
    base = _holder(body, "controller", run, origin, "learn from")
    teachers = [OnnxPolicy(base, stage, body) for stage in scope.teachers]
    if not (teachers[0].takes("idle_time") and scope.teacher(base, body)):
        raise InputError(f"{base}: a graph to learn from is an old or edited one; run its 'maskmime train' again first")

    def build(clips: Sequence[Clip], run: Path, seed: int) -> Learner:
        teacher = load_controller(base, kinematics_of(body))
        for stage in ("tracker", "adapter", "controller"):
            if not has_stage(run, stage):
                checkpoint.copy_weights(base, run, stage)
        return StudentLearner(scope, clips, teacher, base, settings, seed)

    return Stage(scope.stage, settings, build, lambda: None, partial(export_student, scope))


def stage_for(body: Body, settings: StageSettings, run: Path, origin: str | None) -> Stage:
    if isinstance(settings, TrackerSettings):
        return tracker_stage(body, settings, origin)
    if isinstance(settings, AdapterSettings):
        return adapter_stage(body, settings, run, origin)
    return (
        prior_stage(body, settings, run, origin)
        if isinstance(settings, PriorSettings)
        else controller_stage(body, settings, run, origin)
    )
