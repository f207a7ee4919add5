"""Training settings. The command line derives its flags from these, so nothing here imports PyTorch."""

import os
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Literal, TypeVar

from maskmime.errors import InputError
from maskmime.world import Backend

KINDS = ("upright", "floor", "seat")
"""The kinds of clip that are trained on by default."""
HEADS = 4
"""Of a transformer's attention."""
_MAY_BE_ZERO = {"seed", "noise", "distilling_share", "actors", "hidden_share", "invariance", "realism", "layers"}
_MAY_BE_ZERO |= {"anchor"}
_LEAST = {"log_std": -20, "horizon": 3, "warm_up_steps": 20}
_MOST = {"discount": 1, "trace": 1, "distilling_share": 1, "hidden_share": 1, "horizon": 100, "actors": 256}
_MOST |= {"layers": 48, "encoder_depth": 48, "anchor": 1}

Masking = Literal["mixed", "structured", "unstructured"]


@dataclass(frozen=True)
class ModelSettings:
    """The learned dynamics model, and the real steps that feed it."""

    width: int = 512
    rate: float = 1.8e-3
    """Peak learning rate."""
    batch: int = 192
    horizon: int = 5
    """Frames that the model must predict in a row."""
    characters: int = 64
    """Simulated at once."""
    steps: int = 5
    """Frames simulated for each update."""
    warm_up_steps: int = 120
    """Frames simulated before the first update."""
    replay_frames: int = 4000
    """Frames kept for each character."""
    noise: float = 0.11
    """Radians of exploration noise on the legs of the noisiest character."""
    actors: int = 0
    """Processes that simulate so many characters each, beside the learner. With none, it simulates them itself."""

    @property
    def crowd(self) -> int:
        return self.characters * max(1, self.actors)


@dataclass(frozen=True)
class PolicyGradientSettings:
    """PPO, with the paper's constants."""

    characters: int = 256
    steps: int = 32
    discount: float = 0.99
    trace: float = 0.95
    """The lambda of generalised advantage estimation."""
    log_std: float = -2.9
    """Of the noise on PD targets, in radians."""
    epochs: int = 2
    batch: int = 2048
    rate: float = 1e-4


@dataclass(frozen=True)
class TrackerSettings:
    learner: Literal["model", "ppo"] = "model"
    """Gradients through a learned dynamics model, or the paper's policy gradient."""
    width: int = 384
    layers: int = 0
    """Of the transformer. With none, the tracker is an MLP."""
    rate: float = 6e-4
    """Peak learning rate of the model-based learner."""
    batch: int = 48
    """Imagined rollouts for each update."""
    horizon: int = 24
    """Frames in an imagined rollout."""
    anchor: float = 0.0
    """For fine-tuning: the share of the way back to its first weights that the model-based learner goes each update."""
    physics: Backend = "mujoco"
    """The engine that simulates. Warp needs the extra 'gpu'."""
    model: ModelSettings = field(default_factory=ModelSettings)
    ppo: PolicyGradientSettings = field(default_factory=PolicyGradientSettings)


@dataclass(frozen=True)
class ControllerSettings:
    prior_width: int = 320
    layers: int = 0
    """Of a prior in which all tokens attend to each other. With none, it is the light one, in which the pose does."""
    width: int = 384
    """Of the decoder and the encoder."""
    encoder_depth: int = 2
    history: bool = True
    """Show the prior five past poses."""
    vae: bool = True
    """Without it, the latent is the prior's mean, with no noise, no help from the encoder and no KL term."""
    residual: bool = True
    """The encoder gives an offset to the prior's mean, and not a mean of its own."""
    masks: Masking = "mixed"
    """Clips' masks: those of every task, only the paper's random ones that last, or new random ones each frame."""
    distilling_share: float = 0.04
    """The part of a new controller's time that goes to DAgger alone, before refinement joins it. At 1 it never does."""
    kl_weights: tuple[float, float] = (1e-4, 1e-2)
    """The KL term's weight at the start and at the end of DAgger alone."""
    distilling_rate: float = 1e-3
    rate: float = 4e-4
    """Peak learning rate of the refinement."""
    distilling_batch: int = 96
    batch: int = 72
    """Imagined rollouts for each update."""
    horizon: int = 24
    """Frames in an imagined rollout."""
    anchor: float = 0.0
    """For fine-tuning: the share of the way back to its first weights that it goes each update of the refinement."""
    compile: bool = False
    """Compile imagined steps, which needs a C++ compiler and a few minutes, and pays in a long run."""
    physics: Backend = "mujoco"
    """The engine that simulates. Warp needs the extra 'gpu'."""
    model: ModelSettings = field(default_factory=lambda: ModelSettings(rate=8e-4, noise=0.08))


@dataclass(frozen=True)
class PriorSettings(ControllerSettings):
    hidden_share: float = 0.25
    """Of episodes, in which some parts of the body are hidden from the controller."""
    invariance: float = 0.1
    """The weight of the mask-invariance loss."""
    realism: float = 0.15
    """The weight of the adversarial loss."""


@dataclass(frozen=True)
class AdapterSettings:
    rate: float = 4e-4
    """Peak learning rate."""
    batch: int = 48
    """Imagined rollouts for each update."""
    horizon: int = 24
    """Frames in an imagined rollout."""
    realism: float = 0.1
    """The weight of the adversarial loss."""
    scratch: bool = False
    """For comparison only: begin from random weights, and train a new controller too, in a run that has none."""
    physics: Backend = "mujoco"
    """The engine that simulates. Warp needs the extra 'gpu'."""
    model: ModelSettings = field(default_factory=lambda: ModelSettings(rate=5e-4, noise=0.06))


@dataclass(frozen=True)
class GeneratorSettings:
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
class TextSettings:
    wordings: int = 200
    """Captions for each behaviour."""
    width: int = 256
    updates: int = 4000
    rate: float = 2e-3


StageSettings = TrackerSettings | ControllerSettings | AdapterSettings
Device = Literal["cpu", "cuda"]
Preset = Literal["default", "paper"]

PAPER_TRACKER = TrackerSettings(learner="ppo", width=512, layers=4)
PAPER_CONTROLLER = ControllerSettings(
    prior_width=512, layers=4, width=1024, encoder_depth=3, masks="structured", distilling_share=1.0
)


@dataclass(frozen=True)
class RunSettings:
    minutes: float
    origin: str | None = None
    """A run to take the first weights from, or "pretrained"."""
    kinds: tuple[str, ...] = KINDS
    seed: int = 0
    device: Device = "cpu"
    body: str = "humanoid"


_Settings = TypeVar("_Settings", bound=StageSettings)


def own_cores() -> int:
    """Those that this process may use, shared out among the ranks on its machine."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, usable // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def _with_defaults(settings: _Settings, own: dict[str, float], of_model: dict[str, float]) -> _Settings:
    """Those that were left at their usual values take these."""

    def changed(group: Any, usual: object, sizes: dict[str, float]) -> Any:
        left = (name for name in sizes if hasattr(group, name) and getattr(group, name) == getattr(usual, name))
        return replace(group, **{name: sizes[name] for name in left})

    usual = type(settings)()
    return changed(replace(settings, model=changed(settings.model, usual.model, of_model)), usual, own)


def for_run(settings: _Settings, device: Device, *, robot: bool) -> _Settings:
    """On a GPU, a large batch costs no more than a small one. A robot has fewer joints, and less to learn."""
    if device != "cpu":
        model = {"batch": 4096, "steps": 16, "warm_up_steps": 48, "replay_frames": 2000}
        settings = _with_defaults(
            settings, {"batch": 2048, "distilling_batch": 1024}, model | {"actors": max(1, own_cores() - 3)}
        )
    return _with_defaults(settings, {"width": 256, "prior_width": 256}, {"width": 384}) if robot else settings


def check_settings(settings: object, prefix: str = "--") -> None:
    """Every number among them must be finite and positive, unless other bounds are listed for it."""
    for name, value in vars(settings).items():
        flag = prefix + name.replace("_", "-")
        if is_dataclass(value):
            check_settings(value, f"{flag}.")
            continue
        low, high = 0 if name in _MAY_BE_ZERO else _LEAST.get(name, 1e-12), _MOST.get(name, 2**31)
        for number in value if isinstance(value, tuple) else [value]:
            if type(number) in (int, float) and not low <= number <= high:
                bounds = f"above 0 and at most {high}" if low == 1e-12 else f"from {low} to {high}"
                raise InputError(f"{flag} must be {bounds}, not {number}")
    if isinstance(settings, TrackerSettings | ControllerSettings) and settings.layers:
        flag = "width" if isinstance(settings, TrackerSettings) else "prior-width"
        if (width := getattr(settings, flag.replace("-", "_"))) % HEADS:
            raise InputError(f"--{flag} must be a multiple of the transformer's {HEADS} heads, not {width}")
