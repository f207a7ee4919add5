"""A body as data: its MJCF, joint roles, parts, mirror map and gains."""

from maskmime.body.body_file import BodySource, load_body
from maskmime.body.humanoid import humanoid
from maskmime.body.model import CONTROL_HZ, PHYSICS_HZ, Body
from maskmime.body.robot import Robot

__all__ = ["CONTROL_HZ", "PHYSICS_HZ", "Body", "BodySource", "Robot", "humanoid", "load_body"]
