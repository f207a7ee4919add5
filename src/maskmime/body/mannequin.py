"""The humanoid's looks: rounded rigid shells, one or a few to a link. They play no part in the physics."""

import numpy as np

from maskmime.body.model import Body, Shell
from maskmime.body.robot import Robot
from maskmime.geometry.rotations import Array

COLOURS = {"shell": (0.93, 0.6, 0.33), "joint": (0.2, 0.23, 0.29)}
"""sRGB."""
_AROUND = 20
_STEPS = 4
X, Y, Z = range(3)

Ring = tuple[float, float, float] | tuple[float, float, float, float]
"""A cross-section: its place along the axis, its two half-widths, and perhaps a shift along the first of those."""


def _ball(radius: float) -> list[Ring]:
    return [
        (-radius * 0.5, radius * 0.866, radius * 0.866),
        (0, radius, radius),
        (radius * 0.5, radius * 0.866, radius * 0.866),
    ]


# For each link of the trunk or the left side: colour, axis, how far the two rounded ends bulge, squareness, and rings.
# The half-widths are along x and y for axis Z, along x and z for axis Y, and along z and y for axis X.
_PARTS: dict[str, list[tuple[str, int, tuple[float, float], float, list[Ring]]]] = {
    "pelvis": [
        (
            "shell",
            Z,
            (0.06, 0.02),
            2.4,
            [(-0.075, 0.088, 0.115, -0.008), (-0.02, 0.104, 0.158, -0.012), (0.07, 0.09, 0.135, -0.004)],
        )
    ],
    "spine1": [("joint", Z, (0.04, 0.04), 2.3, [(-0.03, 0.078, 0.112, 0.008), (0.07, 0.08, 0.114, 0.01)])],
    "spine2": [
        (
            "shell",
            Z,
            (0.025, 0.04),
            2.4,
            [(-0.035, 0.083, 0.118, 0.01), (0.02, 0.092, 0.131, 0.012), (0.08, 0.096, 0.136, 0.012)],
        )
    ],
    "spine3": [
        (
            "shell",
            Z,
            (0.04, 0.055),
            2.6,
            [(0.0, 0.1, 0.14, 0.012), (0.08, 0.113, 0.16, 0.012), (0.15, 0.092, 0.158, 0.0)],
        )
    ],
    "neck": [
        ("joint", Z, (0.02, 0.02), 2, [(-0.04, 0.05, 0.05), (0.03, 0.041, 0.041, 0.008), (0.1, 0.042, 0.042, 0.02)])
    ],
    "head": [
        (
            "shell",
            Z,
            (0.04, 0.08),
            2.1,
            [(0.0, 0.056, 0.048, 0.034), (0.05, 0.087, 0.069, 0.02), (0.108, 0.095, 0.076, 0.012)],
        ),
        ("joint", Z, (0.012, 0.012), 2.3, [(0.072, 0.056, 0.064, 0.057), (0.098, 0.056, 0.066, 0.058)]),
    ],
    "hip": [
        ("joint", Z, (0.034, 0.034), 2, _ball(0.068)),
        (
            "shell",
            Z,
            (0.025, 0.04),
            2,
            [(-0.355, 0.05, 0.05), (-0.26, 0.064, 0.06, 0.005), (-0.14, 0.079, 0.073, 0.006), (-0.06, 0.078, 0.074)],
        ),
    ],
    "knee": [
        ("joint", Z, (0.024, 0.024), 2, _ball(0.048)),
        (
            "shell",
            Z,
            (0.015, 0.025),
            2,
            [
                (-0.385, 0.032, 0.03),
                (-0.28, 0.039, 0.036, -0.003),
                (-0.14, 0.057, 0.052, -0.01),
                (-0.045, 0.049, 0.047),
            ],
        ),
    ],
    "ankle": [
        ("joint", Z, (0.017, 0.017), 2, _ball(0.034)),
        (
            "shell",
            X,
            (0.025, 0.012),
            3,
            [
                (-0.04, 0.032, 0.034, -0.043),
                (0.02, 0.034, 0.039, -0.041),
                (0.08, 0.025, 0.044, -0.05),
                (0.125, 0.02, 0.046, -0.055),
            ],
        ),
    ],
    "foot": [("shell", X, (0.012, 0.035), 3, [(0.0, 0.019, 0.045, -0.001), (0.032, 0.016, 0.042, -0.004)])],
    "collar": [("shell", Y, (0.03, 0.025), 2, [(0.0, 0.06, 0.045, 0.005), (0.075, 0.055, 0.05)])],
    "shoulder": [
        ("joint", Y, (0.025, 0.025), 2, _ball(0.05)),
        ("shell", Y, (0.025, 0.018), 2, [(0.04, 0.051, 0.051), (0.13, 0.048, 0.044), (0.245, 0.036, 0.035)]),
    ],
    "elbow": [
        ("joint", Y, (0.018, 0.018), 2, _ball(0.035)),
        ("shell", Y, (0.018, 0.01), 2, [(0.034, 0.037, 0.036), (0.085, 0.041, 0.038), (0.222, 0.028, 0.022)]),
    ],
    "wrist": [
        ("joint", Y, (0.012, 0.012), 2, _ball(0.023)),
        ("shell", Y, (0.016, 0.012), 2.6, [(0.025, 0.031, 0.018), (0.08, 0.041, 0.015)]),
        (
            "shell",
            Y,
            (0.012, 0.014),
            2,
            [(0.03, 0.016, 0.014, 0.022), (0.06, 0.013, 0.012, 0.046), (0.088, 0.01, 0.01, 0.056)],
        ),
    ],
    "hand": [("shell", Y, (0.012, 0.035), 2.6, [(0.005, 0.04, 0.014), (0.05, 0.036, 0.011)])],
}


def _profile(rings: list[Ring], bulges: tuple[float, float]) -> Array:
    """A smooth run of rings [R, 4] through the given ones, closed at both ends by quarter ellipses."""
    given = np.array([(*ring, 0)[:4] for ring in rings])
    places = np.linspace(given[0, 0], given[-1, 0], _STEPS * (len(given) - 1) + 1)
    curve = np.polynomial.polynomial.polyval(
        places, np.polynomial.polynomial.polyfit(given[:, 0], given, len(given) - 1)
    ).T
    angles = np.linspace(0, np.pi / 2 - 1e-3, _STEPS + 2)[1:, None]
    first, last = (
        ring * np.where([0, 1, 1, 0], np.cos(angles), 1) + bulge * np.sin(angles) * [1, 0, 0, 0]
        for ring, bulge in ((curve[0], -bulges[0]), (curve[-1], bulges[1]))
    )
    return np.concatenate([first[::-1], curve, last])


def _loft(axis: int, profile: Array, squareness: float) -> tuple[Array, Array]:
    angles = np.arange(_AROUND) * 2 * np.pi / _AROUND
    cos, sin = np.cos(angles), np.sin(angles)
    radius = (np.abs(cos) ** squareness + np.abs(sin) ** squareness) ** (-1 / squareness)
    along, first, second, shift = profile.T[..., None]
    grid = np.empty((len(profile), _AROUND, 3))
    across = {X: (Z, Y), Y: (X, Z), Z: (X, Y)}[axis]
    grid[..., axis], grid[..., across[0]], grid[..., across[1]] = (
        along,
        shift + first * radius * cos,
        second * radius * sin,
    )
    here = np.arange(len(profile) * _AROUND).reshape(-1, _AROUND)
    beside = np.roll(here, -1, 1)
    corners = (here[:-1], beside[:-1], beside[1:]), (here[:-1], beside[1:], here[1:])
    return grid.reshape(-1, 3), np.concatenate([np.stack(triangle, -1).reshape(-1, 3) for triangle in corners])


def shells(body: Body) -> list[Shell]:
    if isinstance(body, Robot):
        return body.looks()
    result = []
    for link, name in enumerate(body.names):
        for colour, axis, bulges, squareness, rings in _PARTS[name.rpartition("_")[2]]:
            vertices, faces = _loft(axis, _profile(rings, bulges), squareness)
            vertices[:, Y] *= -1 if name.startswith("right") else 1
            a, b, c = vertices[faces].swapaxes(0, 1)
            if (np.cross(a, b) * c).sum() < 0:
                faces = faces[:, [0, 2, 1]]
            result.append(Shell.of(link, colour, vertices, faces))
    return result
