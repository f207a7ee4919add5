"""Training settings. The command line derives its flags from these, so nothing here imports PyTorch."""

import os
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_type_hints

from maskmime.body import Body, Robot
from maskmime.errors import InputError
from maskmime.world import Backend

KINDS = ("upright", "floor", "seat")
"""The kinds of clip that are trained on by default."""
HEADS = 4
"""Of a transformer's attention."""


class Bounds(NamedTuple):
    """The range of a setting. One that is not annotated with any must be above zero."""

    low: float
    high: float = 2**31


_POSITIVE = Bounds(1e-12)
Share = Annotated[float, Bounds(0, 1)]
Weight = Annotated[float, Bounds(0)]
Horizon = Annotated[int, Bounds(3, 100)]
Layers = Annotated[int, Bounds(0, 48)]
Device = Literal["cpu", "cuda"]
Preset = Literal["default", "paper"]
Masking = Literal["mixed", "sparse", "structured", "unstructured"]


@dataclass(frozen=True)
class EnvSettings:
    """Where episodes begin, what disturbs them, and when they fail. Errors are in metres."""

    max_error: float = 0.55
    """An episode fails once the joints are this far from the clip's, on average."""
    max_head_error: float = 0.35
    """Or once the head is this far from its height, at the humanoid's size."""
    max_start_error: float = 0.42
    """Model rollouts begin only from states that are nearer than this to the clip."""
    push_chance: Share = 0.006
    """Of a push in each frame."""
    push_speed: Weight = 0.4
    """The standard deviation of the velocity that a push adds, in m/s."""
    push_spin: Weight = 0.0
    """The spin that a push adds, as a knock on the trunk or an arm would, in rad/s for each m/s."""
    terrain_share: Share = 0.25
    """Of the tracker's episodes, whose clips are fitted to terrain."""
    corrupted_share: Share = 0.2
    """Of episodes, whose clips have the faults of poor capture."""
    range_share: Share = 0.0
    """Of episodes, which are kept for the floor and acrobatic clips. The other shares are of the rest."""


@dataclass(frozen=True)
class GoalEnvSettings(EnvSettings):
    """Where episodes begin, what disturbs them, and when they fail. Errors are in metres."""

    max_error: float = 0.5
    max_start_error: float = 0.36
    max_route_error: float = 1.0
    """An episode with no clip fails once it is this far from its route."""
    load_share: Share = 0.0
    """Of episodes on flat ground, in which weights hang from the wrists. Only `--physics mujoco` has them."""
    retry_share: Share = 0.0
    """Of lost clips and missed key poses, which are tried again at once, with the same joints shown."""


@dataclass(frozen=True)
class PoseLossSettings:
    """The weights of a pose's errors, in the heading frame."""

    point: Weight = 10.0
    point_velocity: Weight = 0.6
    angle: Weight = 3.0
    angle_rate: Weight = 0.15
    balance: Weight = 3.0
    """Of the feet's distance from the capture point."""


@dataclass(frozen=True)
class TrackingLossSettings(PoseLossSettings):
    """The weights of the tracker's losses."""

    position: Weight = 7.0
    """Of the joints in the world."""
    worst_joint: Weight = 1.5
    """Of the furthest of those."""
    precision: Weight = 0.0
    """Of the logarithm of their distances, which tells in the last centimetres and leaves a stumble to the rest."""
    centre_of_mass: Weight = 3.0
    """Of where that is about to be, which tells of a fall that comes after the rollout's end."""
    attitude: Weight = 0.6
    """Of the root's rotation."""
    floor_attitude: Weight = 1.5
    """The same, where the reference is off its feet."""
    floor_slack: Share = 0.5
    """Of the effort, which is forgiven there."""
    acceleration: Weight = 0.4
    """Of the change from frame to frame in the error of the points' velocities, which is seen as jitter."""
    effort: Weight = 0.8
    action_rate: Weight = 2.0
    stumble_slack: Share = 0.7
    """Of the legs' errors and of the effort, which is forgiven to a rollout that begins in a stumble."""
    distillation: Weight = 14.0
    """With --expert: of the distance from its first weights' action, on motion that is not the library's."""


@dataclass(frozen=True)
class RolloutLossSettings(PoseLossSettings):
    """The weights of the losses on a controller's rollouts."""

    position: Weight = 6.0
    """Of the joints that have goals."""
    worst_joint: Weight = 3.0
    """Of the furthest of those."""
    attitude: Weight = 1.2
    """Of the root's rotation, where the target is off its feet."""
    rotation: Weight = 0.5
    keyframe: Weight = 9.0
    """A keyframe counts as much as this many frames of a lasting goal."""
    legs_slack: Share = 0.6
    """Of the error, which is forgiven where only the legs have goals."""
    route: Weight = 3.0
    facing: Weight = 0.9
    head_height: Weight = 6.0
    transition: Weight = 1.6
    """Of the pose, in getting up, sitting and lying down."""
    gesture: Weight = 2.2
    """Of the pose, in a gesture of the whole body."""
    leap: Weight = 5.0
    """Of the height by which the pelvis falls short in a running jump."""
    spreading: Weight = 4.0
    """Of the force with which an idle character pushes its feet apart."""
    effort: Weight = 0.25
    get_up_effort: Weight = 0.08
    action_acceleration: Weight = 0.7
    jerk: Weight = 6e-4
    tangle: Weight = 1.3
    """Against legs that catch on each other."""
    sliding: Weight = 1.0
    stubbing: Weight = 3.0
    """Against soles that are about to strike a riser."""
    edges: Weight = 0.1
    """Against feet that are planted on a stair's edge."""


@dataclass(frozen=True)
class ControllerLossSettings(RolloutLossSettings):
    """The weights of the controller's losses."""

    imitation: Weight = 6.0
    """Of the distance from the tracker's action."""
    distillation: Weight = 0.25
    """Of DAgger's whole loss, once the refinement has joined it."""


@dataclass(frozen=True)
class AdapterLossSettings(RolloutLossSettings):
    """The weights of the adapter's losses."""

    part_point: Weight = 6.0
    """Of the adapted parts, against their source."""
    part_point_velocity: Weight = 0.25
    part_angle: Weight = 1.0
    part_angle_rate: Weight = 0.03
    residual: Weight = 1.5
    """Of the corrections to joints that are not adapted."""
    flight: Weight = 12.0
    """Of the height by which a body with one leg adapted falls short of its clip's jump."""


@dataclass(frozen=True)
class PredictionLossSettings:
    """The weights of the world model's errors."""

    point: Weight = 40.0
    point_velocity: Weight = 3.0
    angle: Weight = 10.0
    angle_rate: Weight = 0.5
    heading_frame: Weight = 6.0


@dataclass(frozen=True)
class RewardSettings:
    """The weights of the paper's reward."""

    position: Weight = 0.5
    rotation: Weight = 0.3
    velocity: Weight = 0.1
    spin: Weight = 0.1
    height: Weight = 0.2
    power: Weight = 0.0005


@dataclass(frozen=True)
class ModelSettings:
    """The world model, and the real steps that feed it."""

    width: int = 512
    rate: float = 1.8e-3
    """Peak learning rate."""
    batch: int = 192
    horizon: Horizon = 5
    """Frames that the model must predict in a row."""
    characters: int = 64
    """Simulated at once."""
    steps: int = 5
    """Frames simulated for each update."""
    warm_up_steps: Annotated[int, Bounds(20)] = 120
    """Frames simulated before the first update."""
    replay_frames: int = 4000
    """Frames kept for each character."""
    noise: Weight = 0.11
    """Radians of exploration noise on the legs of the noisiest character."""
    actors: Annotated[int, Bounds(0, 256)] = 0
    """Processes that simulate so many characters each, beside the learner. With none, it simulates them itself."""
    loss: PredictionLossSettings = field(default_factory=PredictionLossSettings)

    @property
    def num_envs(self) -> int:
        return self.characters * max(1, self.actors)


@dataclass(frozen=True)
class PolicyGradientSettings:
    """PPO, with the paper's constants."""

    characters: int = 256
    steps: int = 32
    discount: Annotated[float, Bounds(_POSITIVE.low, 1)] = 0.99
    trace: Annotated[float, Bounds(_POSITIVE.low, 1)] = 0.95
    """The lambda of generalised advantage estimation."""
    log_std: Annotated[float, Bounds(-20)] = -2.9
    """Of the noise on PD targets, in radians."""
    epochs: int = 2
    batch: int = 2048
    rate: float = 1e-4
    clip: float = 0.2
    """How far the ratio of probabilities may stray from one."""
    max_joint_error: float = 0.25
    """An episode fails once any joint is this many metres from the clip's."""
    reward: RewardSettings = field(default_factory=RewardSettings)


@dataclass(frozen=True)
class TrackerSettings:
    """The tracker, and how it learns."""

    learner: Literal["model", "ppo"] = "model"
    """Gradients through a learned world model, or the paper's policy gradient."""
    width: int = 384
    layers: Layers = 0
    """Of the transformer. With none, the tracker is an MLP."""
    rate: float = 6e-4
    """Peak learning rate of the model-based learner."""
    batch: int = 48
    """Model rollouts for each update."""
    horizon: Horizon = 24
    """Frames in a model rollout."""
    rollout_noise: Weight = 0.04
    """On its actions there, as a share of each joint's authority."""
    retry_share: Share = 0.75
    """Of the model-based learner's failed episodes, which begin again shortly before the failure."""
    anchor: Share = 0.0
    """For fine-tuning: the share of the way back to its first weights that the model-based learner goes each update."""
    expert: bool = False
    """For fine-tuning: teach it the clips as the controller's expert sees them, and keep it as it was elsewhere."""
    compile: bool = False
    """Compile the rollouts' steps, which needs a C++ compiler and a few minutes, and pays in a long run."""
    physics: Backend = "mujoco"
    """The engine that simulates. Warp needs the extra 'gpu'."""
    model: ModelSettings = field(default_factory=ModelSettings)
    env: EnvSettings = field(default_factory=EnvSettings)
    loss: TrackingLossSettings = field(default_factory=TrackingLossSettings)
    ppo: PolicyGradientSettings = field(default_factory=PolicyGradientSettings)


@dataclass(frozen=True)
class ControllerSettings:
    """The controller, and how it learns."""

    prior_width: int = 320
    layers: Layers = 0
    """Of a prior in which all tokens attend to each other. With none, it is the light one, in which the pose does."""
    width: int = 384
    """Of the decoder and the encoder."""
    encoder_depth: Annotated[int, Bounds(1, 48)] = 2
    history: bool = True
    """Show the prior five past poses."""
    vae: bool = True
    """Without it, the latent is the prior's mean, with no noise, no help from the encoder and no KL term."""
    residual: bool = True
    """The encoder gives an offset to the prior's mean, and not a mean of its own."""
    masks: Masking = "mixed"
    """Clips' masks: those of every task; those, with fewer whole bodies; the paper's; or new random ones each frame."""
    expert: bool | None = None
    """Put the tracker's network into the graph, to act whenever every joint has a goal. By default, as with --from."""
    distilling_share: Share = 0.04
    """The part of a new controller's time that goes to DAgger alone, before refinement joins it. At 1 it never does."""
    kl_weights: tuple[float, float] = (1e-4, 1e-2)
    """The KL term's weight at the start and at the end of DAgger alone."""
    distilling_rate: float = 1e-3
    rate: float = 4e-4
    """Peak learning rate of the refinement."""
    distilling_batch: int = 96
    batch: int = 72
    """Model rollouts for each update."""
    horizon: Horizon = 24
    """Frames in a model rollout."""
    anchor: Share = 0.0
    """For fine-tuning: the share of the way back to its first weights that it goes each update of the refinement."""
    compile: bool = False
    """Compile the rollouts' steps, which needs a C++ compiler and a few minutes, and pays in a long run."""
    physics: Backend = "mujoco"
    """The engine that simulates. Warp needs the extra 'gpu'."""
    model: ModelSettings = field(default_factory=lambda: ModelSettings(rate=8e-4, noise=0.08))
    env: GoalEnvSettings = field(default_factory=GoalEnvSettings)
    loss: ControllerLossSettings = field(default_factory=ControllerLossSettings)

    @property
    def dagger_only(self) -> bool:
        return self.distilling_share == 1


@dataclass(frozen=True)
class PriorSettings(ControllerSettings):
    """The controller, trained on with parts of its body hidden."""

    hidden_share: Share = 0.25
    """Of episodes, in which some parts of the body are hidden from the controller."""
    invariance: Weight = 0.1
    """The weight of the mask-invariance loss."""
    estimation: Weight = 10.0
    """The weight of the error in a hidden leg's estimate."""
    realism: Weight = 0.15
    """The weight of the adversarial loss."""

    @property
    def dagger_only(self) -> bool:
        """Its own losses are on the refinement's rollouts."""
        return False


@dataclass(frozen=True)
class AdapterSettings:
    """The adapter, and how it learns."""

    rate: float = 4e-4
    """Peak learning rate."""
    batch: int = 48
    """Model rollouts for each update."""
    horizon: Horizon = 24
    """Frames in a model rollout."""
    realism: Weight = 0.1
    """The weight of the adversarial loss."""
    compile: bool = False
    """Compile the rollouts' steps, which needs a C++ compiler and a few minutes, and pays in a long run."""
    scratch: bool = False
    """For comparison only: begin from random weights, and train a new controller too, in a run that has none."""
    physics: Backend = "mujoco"
    """The engine that simulates. Warp needs the extra 'gpu'."""
    model: ModelSettings = field(default_factory=lambda: ModelSettings(rate=5e-4, noise=0.06))
    env: GoalEnvSettings = field(default_factory=GoalEnvSettings)
    loss: AdapterLossSettings = field(default_factory=AdapterLossSettings)


@dataclass(frozen=True)
class GeneratorSettings:
    """The generator of motion from text, and how it learns."""

    arm_width: int = 192
    """Of the network for gestures of the arms."""
    body_width: int = 256
    """Of the network for the whole body."""
    rate: float = 2e-3
    """Peak learning rate."""
    batch: int = 448
    arm_examples: int = 6
    """The most captured moments to use for each behaviour of the arms."""
    body_examples: int = 3
    """And for each of the whole body."""


@dataclass(frozen=True)
class StudentSettings:
    """The controller's student, and how it learns."""

    width: int = 256
    rate: float = 1.5e-3
    """Peak learning rate."""
    characters: int = 256
    steps: int = 10
    """Frames that each character is simulated for in an update."""
    batches: int = 32
    """Learned from in an update."""
    batch: int = 1024
    replay_frames: int = 1_500_000
    """The most that are kept, at about 1.2 kB each."""


@dataclass(frozen=True)
class TextSettings:
    """The classifier of prompts, and how it learns."""

    wordings: int = 200
    """Captions for each behaviour."""
    width: int = 256
    updates: int = 4000
    rate: float = 2e-3


@dataclass(frozen=True)
class RunSettings:
    """What every stage's run is given, besides the stage's own settings."""

    minutes: float
    origin: str | None = None
    """A run to take the first weights from, or "pretrained"."""
    kinds: tuple[str, ...] = KINDS
    seed: Annotated[int, Bounds(0)] = 0
    device: Device = "cpu"
    body: str = "humanoid"
    updates: int | None = None
    """After so many it ends, even with minutes left."""

    def progress(self, minutes: float, updates: int) -> float:
        """From 0 to 1 over the run."""
        return max(minutes / self.minutes, updates / self.updates if self.updates else 0)


StageSettings = TrackerSettings | ControllerSettings | AdapterSettings
_Settings = TypeVar("_Settings", bound=StageSettings)
PAPER: dict[type, dict[str, Any]] = {
    TrackerSettings: {"learner": "ppo", "width": 512, "layers": 4},
    ControllerSettings: {
        "prior_width": 512,
        "layers": 4,
        "width": 1024,
        "encoder_depth": 3,
        "masks": "structured",
        "distilling_share": 1.0,
    },
}


def own_cores() -> int:
    """Those that this process may use, shared out among the ranks on its machine."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, usable // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def default_settings(
    kind: type[_Settings], body: Body, device: Device = "cpu", preset: Preset = "default"
) -> _Settings:
    """On a GPU, a large batch costs no more than a small one. A robot has fewer joints, and less to learn."""
    own: dict[str, Any] = {}
    model: dict[str, Any] = {}
    if device != "cpu":
        own |= {"batch": 2048, "distilling_batch": 1024}
        model |= {"batch": 4096, "steps": 16, "warm_up_steps": 48, "replay_frames": 2000}
        model["actors"] = max(1, own_cores() - 3)
    if isinstance(body, Robot):
        own |= {"width": 256, "prior_width": 256}
        model["width"] = 384
    if preset == "paper":
        own |= PAPER.get(kind, {})
    usual = kind()
    own = {name: value for name, value in own.items() if hasattr(usual, name)}
    return replace(usual, model=replace(usual.model, **model), **own)


def check_settings(settings: object, prefix: str = "--") -> None:
    """Every number among them must be within its `Bounds`."""
    hints = get_type_hints(type(settings), include_extras=True)
    for name, value in vars(settings).items():
        flag = prefix + name.replace("_", "-")
        if is_dataclass(value):
            check_settings(value, f"{flag}.")
            continue
        low, high = getattr(hints[name], "__metadata__", [_POSITIVE])[0]
        for number in value if isinstance(value, tuple) else [value]:
            if type(number) in (int, float) and not low <= number <= high:
                bounds = f"above 0 and at most {high}" if low == _POSITIVE.low else f"from {low} to {high}"
                raise InputError(f"{flag} must be {bounds}, not {number}")
    if isinstance(settings, TrackerSettings | ControllerSettings) and settings.layers:
        flag = "width" if isinstance(settings, TrackerSettings) else "prior-width"
        if (width := getattr(settings, flag.replace("-", "_"))) % HEADS:
            raise InputError(f"--{flag} must be a multiple of the transformer's {HEADS} heads, not {width}")
