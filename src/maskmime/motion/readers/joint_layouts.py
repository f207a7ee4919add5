"""The orders in which arrays of joint positions list their joints. A dash stands for a joint that is not used."""

from collections.abc import Iterator
from typing import NamedTuple

from maskmime.body import humanoid
from maskmime.motion.readers.smpl import BODY_JOINTS, JOINTS


class JointLayout(NamedTuple):
    """One skeleton's list of joints, by our names."""

    name: str
    counts: tuple[int, ...]
    """The numbers of joints in arrays that begin with this list."""
    joints: tuple[str, ...]
    usual_fps: float


def _each_side(joints: str) -> list[str]:
    """Left and right in turn."""
    return [f"{side}_{joint}" for joint in joints.split() for side in ("left", "right")]


def _chain(side: str, joints: str) -> list[str]:
    return [f"{side}_{joint}" for joint in joints.split()]


def joint_layouts() -> Iterator[JointLayout]:
    arm, leg = "shoulder elbow wrist", "hip knee ankle"
    # SMPL-H and SMPL-X begin with SMPL's first 22, and their library adds landmarks at the end.
    yield JointLayout("SMPL", (22, 52, 55, 73, 127, 144), JOINTS[:BODY_JOINTS], 20)
    yield JointLayout("SMPL", (24, 45), JOINTS, 20)
    yield JointLayout("maskmime", (24,), tuple(humanoid().names), 30)
    kit = ["pelvis", "-", "-", "neck", "head", *_chain("left", arm), *_chain("right", arm)]
    kit += [*_chain("left", f"{leg} - foot"), *_chain("right", f"{leg} - foot")]
    yield JointLayout("KIT-ML", (21,), tuple(kit), 12.5)
    human36m = ["-", *_chain("right", leg), *_chain("left", leg), *"----", *_chain("left", arm), *_chain("right", arm)]
    yield JointLayout("Human3.6M", (17,), tuple(human36m), 30)
    yield JointLayout("COCO", (17, 26, 133), (*"-----", *_each_side(f"{arm} {leg}")), 30)
    yield JointLayout("MediaPipe", (33,), (*"-" * 11, *_each_side(f"{arm} - - - {leg} heel foot")), 30)
