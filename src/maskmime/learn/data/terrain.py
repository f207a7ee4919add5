"""Where training happens: endless flat ground and, far from the origin, a patchwork of terrain and rows of seats."""

import math

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn import functional

from maskmime.body import Body
from maskmime.control.spec import MAP_POINTS
from maskmime.learn.features.state import as_tensor, to_local, to_world
from maskmime.world import scene_mjcf
from maskmime.world.landscapes import CELL, SQUARE, Kind, assemble, square
from maskmime.world.seats import HIGHEST, LOWEST, SEAT_KINDS, SIZES, Seat
from maskmime.world.terrain import FLAT

_CORNER = 60 - 15j
_SIDE = SQUARE * CELL
_COLUMNS = 8
_ROWS = 6
_SEAT_COLUMNS = 6
"""Squares of terrain along x and along y; then come an empty column and the seats."""
_PATCHWORK: tuple[Kind, ...] = ("stairs",) * 22 + ("slope",) * 13 + ("rough",) * 11 + ("flat",) * 2
_FINE = 0.05
"""Metres between the samples of the map of stair edges."""


class TrainingTerrain:
    """The ground and the seats, as MJCF for the simulator and as differentiable heights for the world model."""

    is_flat = False

    def __init__(self, body: Body, rng: np.random.Generator) -> None:
        pieces, places = [], []
        for number, order in enumerate(rng.permutation(len(_PATCHWORK)).tolist()):
            kind = _PATCHWORK[order]
            i, j = divmod(number, _ROWS)
            difficulty = rng.uniform(0.15, 1) * (1.3 if kind == "rough" else 1)
            pieces += square(kind, i * SQUARE, j * SQUARE, difficulty, rng)
        for number in range(_SEAT_COLUMNS * _ROWS):
            i, j = _COLUMNS + 1 + number // _ROWS, number % _ROWS
            pieces += square("rough" if number % 3 == 0 else "flat", i * SQUARE, j * SQUARE, rng.uniform(0.3, 0.9), rng)
            places.append(_CORNER + complex(i + 0.5, j + 0.5) * _SIDE)
        self.surface = assemble(_CORNER, pieces)
        self.seats = [self._seat(number, position, rng) for number, position in enumerate(places)]
        self.mjcf = scene_mjcf(body, self.surface, self.seats)
        self._table = as_tensor(self.surface.table).flatten(0, 1)
        self._shape = self.surface.table.shape[:2]
        self._map = as_tensor(MAP_POINTS.real.ravel()), as_tensor(MAP_POINTS.imag.ravel())
        self._stencil = 0.22 * torch.tensor([[0, 1, -1, 0, 0, 0.5, -0.5], [0, 0, 0, 1, -1, 0, 0]])
        self._solids = as_tensor(np.array([self._solid(seat) for seat in self.seats]))
        self._edges = self._find_edges()

    def _seat(self, number: int, position: complex, rng: np.random.Generator) -> Seat:
        kind = (*SEAT_KINDS, "sofa")[number % 5]
        depth, width = np.multiply(SIZES[kind], rng.uniform(0.93, 1.08, 2)).tolist()
        height = LOWEST + (HIGHEST - LOWEST) * ((0.618 * number + rng.uniform(0, 0.1)) % 1)
        return Seat(
            kind, position, rng.uniform(0, math.tau), height, float(self.surface.height(position)), depth, width
        )

    @staticmethod
    def _solid(seat: Seat) -> list[float]:
        boxes = (seat.surface, seat.back or seat.surface)
        up = (0, 0, seat.ground)
        pose = [seat.position.real, seat.position.imag, math.cos(seat.facing), math.sin(seat.facing)]
        return [*pose, *np.ravel([box.centre + up for box in boxes]), *np.ravel([box.half for box in boxes])]

    def _find_edges(self) -> Tensor:
        x, y = ((np.arange(round(squares * _SIDE / _FINE)) + 0.5) * _FINE for squares in (_COLUMNS, _ROWS))
        along_x, along_y = np.gradient(self.surface.height(_CORNER + x[:, None] + 1j * y))
        return as_tensor(3 * gaussian_filter((np.hypot(along_x, along_y) > 0.03).astype(float), 1.2))[None, None]

    def spot(self, rng: np.random.Generator, *, level: bool = False) -> complex:
        """Somewhere in the patchwork; if `level`, where four squares meet."""
        i, j = rng.uniform(0.5, _COLUMNS - 0.5), rng.uniform(0.5, _ROWS - 0.5)
        return _CORNER + _SIDE * (complex(round(i), round(j)) if level else complex(i, j))

    def in_patchwork(self, point: complex) -> bool:
        at = (point - _CORNER) / _SIDE
        return 0.5 < at.real < _COLUMNS - 0.5 and 0.5 < at.imag < _ROWS - 0.5

    def in_the_open(self, point: complex) -> bool:
        return point.real < _CORNER.real - 38

    def height(self, x: Tensor, y: Tensor) -> Tensor:
        """As `Terrain.height`, with gradients."""
        rows, columns = self._shape
        x = (x * (1 / CELL) + (1 - _CORNER.real / CELL)).clamp(0, rows - 1).nan_to_num()
        y = (y * (1 / CELL) + (1 - _CORNER.imag / CELL)).clamp(0, columns - 1).nan_to_num()
        i, j = x.detach().floor(), y.detach().floor()
        a, b, c, d = functional.embedding(torch.add(j, i, alpha=columns).long(), self._table).unbind(-1)
        u, v = x - i, y - j
        return a.addcmul(b, u).addcmul(c, v).addcmul(d, torch.minimum(u, v))

    def around(self, heading_frame: Tensor, x: Tensor, y: Tensor) -> Tensor:
        """The heights [..., K] at points in the heading frames of places [..., 4]."""
        return self.height(*to_world(heading_frame, x, y))

    def height_map(self, heading_frame: Tensor) -> Tensor:
        return self.around(heading_frame.detach(), *self._map).unflatten(-1, MAP_POINTS.shape)

    def level(self, heading_frame: Tensor) -> Tensor:
        """The mean height [...] within a stride of each place."""
        return self.around(heading_frame.detach(), *self._stencil).mean(-1)

    def edginess(self, x: Tensor, y: Tensor) -> Tensor:
        """About one on the edge of a stair, falling smoothly to almost nothing in the middle of its tread."""
        across = torch.stack([(y - _CORNER.imag) / (_ROWS * _SIDE), (x - _CORNER.real) / (_COLUMNS * _SIDE)], -1)
        return functional.grid_sample(self._edges, 2 * across.reshape(1, 1, -1, 2) - 1, align_corners=False).view_as(x)

    def nearest_seat(self, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """For points [N, K], about how far each is outside the seat nearest to the first; and that seat's facing."""
        i = ((x[:, 0].detach() - _CORNER.real) / _SIDE - _COLUMNS - 1).nan_to_num().clamp(0, _SEAT_COLUMNS - 1).long()
        j = ((y[:, 0].detach() - _CORNER.imag) / _SIDE).nan_to_num().clamp(0, _ROWS - 1).long()
        pose, centres, halves = self._solids[i * _ROWS + j].split([4, 6, 6], 1)
        local = torch.stack([*to_local(pose, x, y), z], 1)[:, None]
        outside = (local - centres.reshape(-1, 2, 3, 1)).abs() - halves.reshape(-1, 2, 3, 1)
        return outside.max(2).values.min(1).values, pose[:, 2:]


class FlatTerrain(TrainingTerrain):
    """Flat ground and nothing else."""

    is_flat = True

    def __init__(self, body: Body) -> None:
        self.surface = FLAT
        self.seats = []
        self.mjcf = scene_mjcf(body)

    def spot(self, rng: np.random.Generator, *, level: bool = False) -> complex:
        return 0j

    def in_the_open(self, point: complex) -> bool:
        return abs(point) < 100

    def height(self, x: Tensor, y: Tensor) -> Tensor:
        return torch.zeros_like(x)

    edginess = height

    def height_map(self, heading_frame: Tensor) -> Tensor:
        return heading_frame.new_zeros(()).expand(*heading_frame.shape[:-1], *MAP_POINTS.shape)

    def level(self, heading_frame: Tensor) -> Tensor:
        return heading_frame.new_zeros(heading_frame.shape[:-1])
