"""A user's own character, as the page shows it: its file without animations, and its bones in each frame."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.rotations import Array, matrix_to_quat
from maskmime.motion.gltf.nodes import NodeTree
from maskmime.motion.writers.bundle import MotionBundle

CONTEXT = CONTROL_HZ // 2
"""Frames on each side that a frame's retargeting is given, since feet are planted over several."""
_XYZW = [1, 2, 3, 0]

Bones = dict[int, list[float]]
"""By glTF node: its quaternion, xyzw, and then its translation if that changes."""


class Avatar:
    """It is scaled to the simulated body's legs, so that it sits on the seats and reaches what that reaches."""

    def __init__(self, path: str) -> None:
        # The retargeter needs SciPy, which takes a while to import.
        from maskmime.motion.rigs.loading import load_rig
        from maskmime.motion.rigs.rig import OUR_LEG_LENGTH

        self.rig, tree = load_rig(Path(path))
        assert isinstance(tree, NodeTree)
        self._nodes = tree.nodes
        self._units = self.rig.leg_length / OUR_LEG_LENGTH
        self.scale = 1 / self._units
        self.wxyz = matrix_to_quat(self.rig.axes.T)
        self.floor = self.rig.world.floor * self.scale
        rest, nodes = self.rig.armature, tree.gltf.json["nodes"]
        points = rest.skin.points if rest.skin else rest.rest
        self.height = float((points @ self.rig.world.up).max()) * self.scale - self.floor
        for joint in rest.bones.union(rest.tree.lineage(self.rig.bones.roles["pelvis"])[1:]):
            node = nodes[tree.nodes[joint]]
            node.pop("matrix", None)
            node["translation"], node["scale"] = rest.translations[joint].tolist(), rest.scales[joint].tolist()
            node["rotation"] = matrix_to_quat(rest.rotations[joint])[_XYZW].tolist()
        for index, node in enumerate(nodes):
            node["extras"] = {"maskmime": index}
        tree.gltf.json.pop("animations")
        self.glb = tree.gltf.to_glb()

    def bones(self, body: Body, qpos: Array) -> list[Bones]:
        """In each of these frames."""
        from maskmime.motion.rigs.retarget import local_tracks, retarget_to

        motion = MotionBundle(body, qpos if len(qpos) > 1 else qpos.repeat(2, 0))
        tracks = local_tracks(self.rig, retarget_to(self.rig, motion, self._units), motion, CONTROL_HZ)
        rows = {
            self._nodes[joint]: np.hstack([quats[:, _XYZW], *([] if moves is None else [moves])]).round(5).tolist()
            for joint, (moves, quats) in tracks.items()
        }
        return [{node: own[frame] for node, own in rows.items()} for frame in range(len(qpos))]


@lru_cache(maxsize=16)
def load_avatar(path: str) -> Avatar:
    return Avatar(path)
