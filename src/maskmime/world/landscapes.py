"""The named terrains, and the squares of rough ground, hills and stairs that they and training's are made of."""

from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np

from maskmime.geometry.rotations import Array
from maskmime.world.terrain import FLAT, Block, Relief, Terrain

Kind = Literal["flat", "rough", "slope", "stairs", "mixed"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DEFAULT_DIFFICULTY = 0.5
CELL = 0.3
"""Metres: a stair's tread, and the distance between bumps."""
SQUARE = 16
"""Cells along the side of one square of a patchwork."""

Piece = Relief | Block
_TILE = 2 * SQUARE
_TILES = 11
_PYRAMID_STEPS = 6
_FLIGHT_STEPS = 8
_FOOT = SQUARE // 2 + 4
"""The cell of a tile at which a slope or a flight begins, 1.2 m past the origin."""


def bump(difficulty: float) -> float:
    return 0.02 + 0.06 * difficulty


def grade(difficulty: float) -> float:
    return 0.1 + 0.2 * difficulty


def riser(difficulty: float) -> float:
    return 0.07 + 0.1 * difficulty


def _bumps(cells: int, difficulty: float, rng: np.random.Generator) -> Array:
    return np.asarray(rng.integers(0, 6, (cells + 1, cells + 1)) * (bump(difficulty) / 5))


def square(kind: Kind, i: int, j: int, difficulty: float, rng: np.random.Generator) -> list[Piece]:
    """One kind of ground that meets the plane all round: bumps, a hill, or a stepped pyramid."""
    if kind == "stairs":
        steps = range(1, _PYRAMID_STEPS + 1)
        return [Block(i + k, j + k, i + SQUARE - k, j + SQUARE - k, k * riser(difficulty)) for k in steps]
    from_edge = np.minimum(np.arange(SQUARE + 1), np.arange(SQUARE + 1)[::-1])
    inward = np.minimum.outer(from_edge, from_edge)
    if kind == "slope":
        return [Relief(i, j, np.minimum(inward, SQUARE // 2 - 1) * (CELL * grade(difficulty)))]
    return [Relief(i, j, _bumps(SQUARE, difficulty, rng) * (inward > 0))] if kind == "rough" else []


def assemble(origin: complex, pieces: Iterable[Piece]) -> Terrain:
    pieces = list(pieces)
    reliefs = [p for p in pieces if isinstance(p, Relief)]
    blocks = [p for p in pieces if isinstance(p, Block)]
    return Terrain(CELL, origin, reliefs, blocks)


def _tile(kind: Kind, difficulty: float) -> list[Piece]:
    rng = np.random.default_rng(0)
    if kind == "mixed":
        layout: tuple[tuple[Kind, int, int], ...] = (
            ("stairs", SQUARE, 0),
            ("slope", 0, SQUARE),
            ("rough", SQUARE, SQUARE),
        )
        return [piece for name, i, j in layout for piece in square(name, i, j, difficulty, rng)]
    if kind == "rough":
        return [Relief(0, 0, np.pad(_bumps(_TILE - 1, difficulty, rng), (0, 1), "wrap"))]
    if kind == "slope":
        rise = np.minimum(np.arange(_TILE - 3), np.arange(_TILE - 3)[::-1]).clip(max=12) * (CELL * grade(difficulty))
        return [Relief(_FOOT, 0, np.repeat(rise[:, None], _TILE + 1, 1))]
    far = _FOOT + 2 * _FLIGHT_STEPS + 6
    return [Block(_FOOT + k, 0, far - k, _TILE, (k + 1) * riser(difficulty)) for k in range(_FLIGHT_STEPS)]


def landscape(kind: Kind, difficulty: float = DEFAULT_DIFFICULTY, around: complex = 0j) -> Terrain:
    """A pattern that repeats every 9.6 m, laid for over 40 m on each side of a point. Beyond it the ground is flat."""
    if kind == "flat":
        return FLAT
    period = _TILE * CELL
    first = complex(round(around.real / period), round(around.imag / period)) - _TILES // 2 * (1 + 1j)
    shifts = range(0, _TILES * _TILE, _TILE)
    pieces = list[Piece]()
    for piece in _tile(kind, difficulty):
        for i in shifts:
            if isinstance(piece, Relief):
                pieces += [Relief(piece.i + i, piece.j + j, piece.heights) for j in shifts]
            elif piece.end_j - piece.j == _TILE:
                pieces.append(Block(piece.i + i, 0, piece.end_i + i, _TILES * _TILE, piece.height))
            else:
                pieces += [
                    Block(piece.i + i, piece.j + j, piece.end_i + i, piece.end_j + j, piece.height) for j in shifts
                ]
    return assemble(first * period - SQUARE // 2 * CELL * (1 + 1j), pieces)


def anywhere(rng: np.random.Generator) -> complex:
    """A point that is as likely to be in one part of the pattern as in another."""
    return complex(*rng.uniform(-0.5, 0.5, 2).tolist()) * _TILE * CELL
