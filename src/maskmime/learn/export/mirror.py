"""Mirror images of a graph's inputs and outputs, for a body whose joints are all balls."""

import numpy as np
import torch
from torch import Tensor

from maskmime.body import Body
from maskmime.geometry.rotations import Array
from maskmime.learn.features.state import as_tensor

_POINT, _SPIN, _QUAT = [1, -1, 1], [-1, 1, -1], [1, -1, 1, -1]
"""The signs of a reflection in the XZ plane."""


class Reflection:
    """A signed permutation of the last axis."""

    def __init__(self, twins: Array, signs: list[int], root: list[int]) -> None:
        """After the `root`'s entries, which only change sign, each link has one for each of `signs`."""
        entries = len(root) + len(signs) * twins[:, None] + np.arange(len(signs))
        self.order = torch.tensor([*range(len(root)), *entries.ravel().tolist()])
        self.signs = as_tensor(np.array(root + signs * len(twins)))

    def __call__(self, values: Tensor) -> Tensor:
        return values.index_select(-1, self.order) * self.signs


class Mirror:
    """Reflects MuJoCo's state and PD targets, with left and right exchanged."""

    def __init__(self, body: Body) -> None:
        twins = np.array(body.mirror_map)
        self.qpos = Reflection(twins, _QUAT, _POINT)
        self.qvel = Reflection(twins, _SPIN, _POINT)
        self.ctrl = Reflection(twins[1:] - 1, _SPIN, [])

    @staticmethod
    def ground(heights: Tensor) -> Tensor:
        """A height map's last axis runs to the left."""
        return heights.index_select(-1, torch.arange(heights.shape[-1] - 1, -1, -1))
