"""The characters as the page draws them: the mannequin, or a user's own."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from maskmime.body import Body
from maskmime.body.mannequin import COLOURS, shells
from maskmime.geometry.rotations import Array, matrix_to_quat
from maskmime.studio.avatar import CONTEXT, Bones, load_avatar
from maskmime.studio.replay import Frame
from maskmime.studio.server import Server
from maskmime.studio.simulation import Simulation

ROOT = "/world"
"""All that is drawn hangs from this node."""
_GHOST = 70, 150, 235
_TINTS = (0.3, 0.6, 0.62), (0.62, 0.42, 0.72), (0.5, 0.66, 0.3), (0.8, 0.36, 0.38)
"""Of the mannequins after the first."""


def to_bytes(colour: Sequence[float]) -> tuple[int, int, int]:
    red, green, blue = (round(255 * channel) for channel in colour[:3])
    return red, green, blue


class Figure:
    """A body as the page draws it."""

    def __init__(self, server: Server, name: str, body: Body, *, ghost: bool = False, tint: int = 0) -> None:
        self.server = server
        self.parents = list(body.parents[1:])
        scene = server.scene
        self.root = scene.add_frame(f"{name}/{body.names[0]}", show_axes=False, visible=not ghost)
        self.names = [self.root.name]
        self._shown = np.zeros(0)
        for link, parent in enumerate(self.parents, 1):
            self.names.append(f"{self.names[parent]}/{body.names[link]}")
            scene.add_frame(self.names[link], show_axes=False, position=body.offsets[link])
        colours = COLOURS | ({"shell": _TINTS[(tint - 1) % len(_TINTS)]} if tint else {})
        parts = sorted(shells(body), key=lambda shell: (shell.link, shell.colour))
        for (link, colour), group in groupby(parts, lambda shell: (shell.link, "shell" if ghost else shell.colour)):
            own = list(group)
            firsts = np.cumsum([0, *(len(shell.vertices) for shell in own[:-1])])
            scene.add_mesh_simple(
                f"{self.names[link]}/{colour}",
                np.concatenate([shell.vertices for shell in own]),
                np.concatenate([shell.faces + first for shell, first in zip(own, firsts, strict=True)]),
                color=_GHOST if ghost else to_bytes(colours[colour]),
                opacity=0.45 if ghost else None,
                cast_shadow=not ghost,
                receive_shadow=False,
            )

    def pose(self, position: Array, rotations: Array) -> None:
        """From the root's position, and the links' rotations in the world [B, 3, 3]."""
        self.root.position = position
        if not np.array_equal(rotations, self._shown):
            self._shown = rotations
            local = rotations[self.parents].swapaxes(1, 2) @ rotations[1:]
            self.server.turn(self.names, matrix_to_quat(np.concatenate([rotations[:1], local])))


class RiggedFigure:
    """A user's character. The page's own script poses its bones."""

    def __init__(self, server: Server, name: str, rig: str) -> None:
        self.avatar = avatar = load_avatar(rig)
        self.root = server.scene.add_glb(
            name, avatar.glb, scale=avatar.scale, wxyz=avatar.wxyz, position=(0, 0, -avatar.floor), receive_shadow=False
        )
        self._known: dict[int, tuple[Frame, Bones]] = {}

    def bones(self, simulation: Simulation, who: int, frame: int) -> Bones:
        """Any frames that follow are retargeted along with this one."""
        frames = simulation.frames
        if frame not in self._known or self._known[frame][0] is not frames[frame]:
            first, last = max(0, frame - CONTEXT), min(len(frames) - 1, frame + 3 * CONTEXT)
            qpos = simulation.world.character_qpos(simulation.body, simulation.qpos(first, last))[:, who]
            rows = self.avatar.bones(simulation.body, qpos)
            kept = range(frame, min(last, frame + 2 * CONTEXT) + 1)
            self._known = {at: (frames[at], rows[at - first]) for at in kept}
        return self._known[frame][1]
