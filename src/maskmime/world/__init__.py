"""Terrain, seats, the MJCF of a scene, and the batched simulator."""

from maskmime.world.backends import Backend, make_simulator
from maskmime.world.mjcf import scene_mjcf
from maskmime.world.simulator import Simulator
from maskmime.world.world import EMPTY, World

__all__ = ["EMPTY", "Backend", "Simulator", "World", "make_simulator", "scene_mjcf"]
