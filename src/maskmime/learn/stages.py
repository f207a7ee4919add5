"""The stages of training: which learner each uses, what it starts from, and how its result is exported."""

from pathlib import Path

from maskmime.body import Body, humanoid
from maskmime.control.weights import has_stage, weights_folder
from maskmime.errors import InputError
from maskmime.learn import checkpoint
from maskmime.learn.controller import Controller
from maskmime.learn.controller_learner import ControllerLearner
from maskmime.learn.dynamics import Dynamics
from maskmime.learn.export import ControllerGraph, TrackerGraph, export
from maskmime.learn.learner import Learner
from maskmime.learn.references import References
from maskmime.learn.settings import ControllerSettings, TrackerSettings
from maskmime.learn.staging import stage_everything, stage_terrain
from maskmime.learn.state import Kinematics
from maskmime.learn.tracker import Tracker
from maskmime.learn.tracker_model import ModelBasedTracking
from maskmime.learn.tracker_ppo import PolicyGradientTracking
from maskmime.learn.training import Stage


def load_tracker(folder: Path, kinematics: Kinematics) -> Tracker:
    tensors, card = checkpoint.load_weights(folder, "tracker", kinematics.body)
    tracker = Tracker(kinematics, card["settings"]["width"])
    checkpoint.restore(tracker, tensors, "tracker")
    return tracker


def load_controller(folder: Path, kinematics: Kinematics) -> Controller:
    tensors, card = checkpoint.load_weights(folder, "controller", kinematics.body)
    controller = Controller(kinematics, card["settings"]["prior_width"], card["settings"]["width"])
    checkpoint.restore(controller, tensors, "controller")
    return controller


def export_tracker(run: Path, body: Body) -> None:
    export(TrackerGraph(load_tracker(run, Kinematics(body))), run / "tracker.onnx")


def export_controller(run: Path, body: Body) -> None:
    export(ControllerGraph(load_controller(run, Kinematics(body))), run / "controller.onnx")


def tracker_stage(settings: TrackerSettings) -> Stage:
    def build(references: References, kinematics: Kinematics, seed: int) -> Learner:
        learner = ModelBasedTracking if settings.learner == "model" else PolicyGradientTracking
        return learner(references, kinematics, settings, seed)

    return Stage("tracker", settings, stage_terrain, build, export_tracker)


def controller_stage(settings: ControllerSettings, run: Path, origin: str | None) -> Stage:
    """The teacher is the run's own tracker, or failing that the origin's, which is then copied into the run."""
    if not has_stage(run, "tracker") and origin is None:
        raise InputError(f"{run}: holds no tracker to learn from; train one there first, or add --from pretrained")
    teacher = run if has_stage(run, "tracker") else weights_folder(origin)
    tensors, _ = checkpoint.load_weights(teacher, "tracker", humanoid())

    def build(references: References, kinematics: Kinematics, seed: int) -> Learner:
        if teacher != run:
            checkpoint.copy_weights(teacher, run, "tracker")
        tracker, dynamics = (
            load_tracker(run, kinematics),
            Dynamics(kinematics, references.playground, settings.model.width),
        )
        if not checkpoint.restore(dynamics, tensors, "dynamics"):
            dynamics.normaliser.fit(references.sample_features())
        return ControllerLearner(references, tracker, dynamics, settings, seed)

    return Stage("controller", settings, stage_everything, build, export_controller)
