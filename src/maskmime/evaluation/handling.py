"""Protocols in which a character uses an object that training never had: it sits on one, or carries one."""

import cmath
import math
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import trimesh

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.carry import PLACED_WITHIN
from maskmime.evaluation.episodes import Rng
from maskmime.evaluation.results import Score
from maskmime.evaluation.worlds import Data, Played, Trial, box, point

_STAY = CONTROL_HZ
_SEATED = 0.03, 0.3
"""How far above a seat the pelvis of someone on it is."""
_TABLE = 0.75


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def _chair(depth: float, width: float, height: float, rng: Rng) -> Data:
    """A slab on four legs, with a back and perhaps arm rests. The seat's centre is at the origin."""
    x, y = depth / 2, width / 2
    parts = [
        ((-x, -y, height - 0.06), (x, y, height)),
        ((-x - 0.06, -y, height), (-x, y, height + rng.uniform(0.2, 0.6))),
    ]
    parts += [((a, b, 0), (a + 0.05, b + 0.05, height - 0.06)) for a in (-x, x - 0.05) for b in (-y, y - 0.05)]
    if width > 0.52 and rng.random() < 0.6:
        rise = rng.uniform(0.15, 0.25)
        parts += [((-x, b, height - 0.06), (x, b + 0.07, height + rise)) for b in (-y - 0.07, y)]
    path = Path(_folder().name) / f"{rng.integers(1 << 62)}.stl"
    mesh = trimesh.util.concatenate([trimesh.creation.box(bounds=bounds) for bounds in parts])
    assert isinstance(mesh, trimesh.Trimesh)
    mesh.export(path)
    return {"name": "seat", "kind": "mesh", "file": str(path), "position": [-0.03, 0]}


def sit_on_shape(rng: Rng) -> Trial:
    """A chair's mesh, a crate or a low wall, 30 to 70 cm high, from 2 to 4 m away on any side."""
    height = rng.uniform(0.3, 0.7)
    kind = rng.choice(["chair", "chair", "crate", "wall"])
    depths, widths = {"chair": ((0.38, 0.6), (0.42, 1.2)), "crate": ((0.35, 0.7),) * 2, "wall": ((0.25, 0.4), (2, 3))}[
        kind
    ]
    depth, width = rng.uniform(*depths), rng.uniform(*widths)
    seat = _chair(depth, width, height, rng) if kind == "chair" else box("seat", 0j, [depth, width, height])
    start = {"position": point(cmath.rect(rng.uniform(2, 4), rng.uniform(0, math.tau))), "facing": rng.uniform(0, 360)}

    def score(played: Played) -> Score:
        x, y, z = played.qpos[-_STAY:, :3].T
        head = played.body.kinematics(played.qpos[-1])[0][played.body.index("head"), 2]
        over = (abs(x) < depth / 2) & (abs(y) < width / 2) & (z > height + _SEATED[0]) & (z < height + _SEATED[1])
        is_on = over.all() and played._replace(qpos=played.qpos[-_STAY:]).touching.all() and head > z[-1] + 0.4
        return Score(bool(is_on), {"above_seat_cm": 100 * (z[-1] - height)})

    return {"seconds": 12, "start": start, "objects": [seat], "goals": [{"sit": "seat"}]}, score


def carry_box(rng: Rng) -> Trial:
    """A box of 1 to 10 kg, each side 20 to 50 cm, from the floor or a table to the floor 2 to 6 m away."""
    size = rng.uniform(0.2, 0.5, 3)
    at = cmath.rect(rng.uniform(1.5, 2.5), rng.uniform(0, math.tau))
    target = at + cmath.rect(rng.uniform(2, 6), rng.uniform(0, math.tau))
    tables = [box("table", at, [0.6, 1.4, _TABLE], rng.uniform(0, 180))] * (rng.random() < 0.5)
    crate = box("crate", at, size, rng.uniform(0, 180), mass=rng.uniform(1, 10), elevation=_TABLE * len(tables))

    def score(played: Played) -> Score:
        centres = played.world.object_qpos(played.body, played.qpos)[:, 0, :3]
        error = abs(complex(*centres[-1, :2]) - target)
        # It must have been in the air when it was half way, and must now lie on the floor.
        halfway = centres[abs(abs(centres[:, :2] @ [1, 1j] - target) - abs(at - target) / 2).argmin()]
        is_carried = halfway[2] > np.linalg.norm(size) / 2 + 0.1 and centres[-1, 2] < size.max() / 2 + 0.02
        return Score(error <= PLACED_WITHIN and is_carried, {"error_cm": 100 * error})

    goals = [{"carry": {"object": "crate", "position": point(target)}}]
    return {"seconds": 18, "objects": [*tables, crate], "goals": goals}, score
