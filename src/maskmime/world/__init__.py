"""Terrain, seats, the MJCF of a scene, and the batched simulator."""

from maskmime.world.mjcf import scene_mjcf
from maskmime.world.simulator import Simulator
from maskmime.world.world import EMPTY, World

__all__ = ["EMPTY", "Simulator", "World", "scene_mjcf"]
