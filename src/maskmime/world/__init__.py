"""The MJCF of a scene, and the batched simulator."""

from maskmime.world.mjcf import scene_mjcf
from maskmime.world.simulator import Simulator

__all__ = ["Simulator", "scene_mjcf"]
