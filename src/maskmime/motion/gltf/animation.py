"""Plays a glTF's animations, and adds to them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, dot, norm, unit
from maskmime.motion.gltf.document import Gltf, Json
from maskmime.motion.gltf.nodes import MAX_VALUE

WIDTHS = {"translation": 3, "rotation": 4, "scale": 3}
"""What can be animated of a node, and with how many numbers. Rotations are xyzw."""
Tracks = Mapping[tuple[int, str], Array]
"""For a node and one of its properties, a row a frame, or one row to hold throughout."""


class Sampler(NamedTuple):
    """The keys of one property of one node."""

    times: Array
    values: Array
    interpolation: str

    def at(self, times: Array) -> Array:
        cubic = self.interpolation == "CUBICSPLINE"
        points, is_rotation = self.values[1::3] if cubic else self.values, self.values.shape[1] == WIDTHS["rotation"]
        # Keys' times are in single precision, so a frame may fall just before its own key.
        before = (np.searchsorted(self.times, times * (1 + 1e-6) + 1e-6, "right") - 1).clip(0)
        after = (before + 1).clip(max=len(points) - 1)
        span = (self.times[after] - self.times[before])[:, None]
        t = ((times - self.times[before])[:, None] / np.where(span > 0, span, np.inf)).clip(0, 1)
        start, end = points[before], points[after]
        if self.interpolation == "STEP":
            return np.asarray(start)
        if cubic:
            leaving, arriving = span * self.values[3 * before + 2], span * self.values[3 * after]
            return np.asarray(
                start + t * t * (3 - 2 * t) * (end - start) + t * (1 - t) * ((1 - t) * leaving - t * arriving)
            )
        if is_rotation:
            cosine = dot(unit(start), unit(end))[:, None]
            angle = np.arccos(np.abs(cosine).clip(max=1 - 1e-12))
            return unit(np.sin((1 - t) * angle) * start + np.copysign(np.sin(t * angle), cosine) * end)
        return np.asarray(start + t * (end - start))


def targets(animation: Json) -> dict[tuple[int, str], Json]:
    """The sampler of each node's translation, rotation or scale that the animation has."""
    return {
        (target["node"], target["path"]): animation["samplers"][channel["sampler"]]
        for channel in animation.get("channels", ())
        if "node" in (target := channel["target"]) and target["path"] in WIDTHS
    }


def read_sampler(gltf: Gltf, sampler: Json, path: str) -> Sampler:
    times, values = gltf.array(sampler["input"])[:, 0], gltf.array(sampler["output"]).astype(float)
    interpolation = sampler.get("interpolation", "LINEAR")
    per_key = 3 if interpolation == "CUBICSPLINE" else 1
    if values.shape != (per_key * len(times), WIDTHS[path]):
        raise InputError(f"a {path} has {len(times)} times but {len(values)} values; export it again")
    if not ((np.abs(values) < MAX_VALUE).all() and (np.abs(times) < MAX_VALUE).all() and (np.diff(times) >= 0).all()):
        raise InputError(f"a {path} has keys that are out of order or not finite; export it again")
    if path == "rotation" and norm(values[per_key // 2 :: per_key]).min() < 1e-6:
        raise InputError("a rotation has a key that is all zeros; export it again")
    return Sampler(times, values, interpolation)


def add_animation(gltf: Gltf, name: str, tracks: Tracks, fps: float, extras: Mapping[str, Any]) -> str:
    """Append an animation, and return its name, which is numbered if it was taken."""
    taken = [animation.get("name") for animation in gltf.json.get("animations", ())]
    names = (name, *(f"{name}.{number:03}" for number in range(1, len(taken) + 1)))
    name = next(candidate for candidate in names if candidate not in taken)
    times = np.arange(max(2, *map(len, tracks.values()))) / fps
    inputs: dict[int, int] = {}
    samplers = []
    for (_, path), values in tracks.items():
        if len(values) == 1:
            values = values.repeat(2, 0)
        if path == "rotation":
            # Keep each quaternion on the side of the one before, so that no player turns the long way round.
            values = values * np.cumprod([1, *np.where(dot(values[1:], values[:-1]) < 0, -1, 1)])[:, None]
        if len(values) not in inputs:
            inputs[len(values)] = gltf.add_array(times if len(values) == len(times) else times[[0, -1]])
        samplers.append({"input": inputs[len(values)], "output": gltf.add_array(values), "interpolation": "LINEAR"})
    channels = [{"sampler": index, "target": {"node": node, "path": path}} for index, (node, path) in enumerate(tracks)]
    animation = {"name": name, "samplers": samplers, "channels": channels}
    gltf.append("animations", animation | ({"extras": dict(extras)} if extras else {}))
    return name
