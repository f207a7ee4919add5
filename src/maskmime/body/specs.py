"""What all bodies and scenes share as `mujoco.MjSpec`s: contact bits, servos, and the way to MJCF and back."""

from collections.abc import Iterable, Sequence
from typing import Any

import mujoco

BODY_RGBA = 0.87, 0.62, 0.4, 1
# Everything touches the ground and the seats (bit 1); the left leg (bit 2) also touches the right.
SOLID_CONTACT = {"contype": 0, "conaffinity": 1}
LINK_CONTACT = {"contype": 1, "conaffinity": 0}
LEG_CONTACT = {"left": {"contype": 3, "conaffinity": 0}, "right": {"contype": 1, "conaffinity": 2}}


def rounded(values: Iterable[float], digits: int = 9) -> list[float]:
    """To so many significant digits, so that a model does not depend on the last bits of a platform's arithmetic."""
    return [float(f"{value + 0.0:.{digits}g}") for value in values]


def add_servo(spec: mujoco.MjSpec, name: str, joint: str, gains: Sequence[float], **more: Any) -> None:
    """A PD servo. `gains` are kp, kd and the greatest torque."""
    kp, kd, torque = rounded(gains)
    servo = spec.add_actuator(
        name=name, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=(-torque, torque), **more
    )
    servo.set_to_position(kp, kd)


def to_mjcf(spec: mujoco.MjSpec) -> str:
    """Text that compiles to the very same model. By default MuJoCo would write its compiled values, to six digits."""
    spec.compiler.savecompiled = spec.compiler.savecanonical = False
    return str(spec.to_xml())


def to_sections(spec: mujoco.MjSpec) -> tuple[str, str]:
    """A body's `links_xml` and `drives_xml`."""
    links, _, drives = to_mjcf(spec).partition("<worldbody>")[2].partition("</worldbody>")
    return links, drives.partition("</mujoco>")[0]


def from_sections(links_xml: str, drives_xml: str) -> mujoco.MjSpec:
    return mujoco.MjSpec.from_string(f"<mujoco><worldbody>{links_xml}</worldbody>{drives_xml}</mujoco>")
