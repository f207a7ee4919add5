"""Reads a user's mesh as a shape."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_text, require_file
from maskmime.geometry.rotations import Array
from maskmime.world.decomposition import TOLERANCE, convex_parts
from maskmime.world.shapes import Shape

SUFFIXES = (".glb", ".obj", ".stl")
MAX_BYTES = 64 * MEGABYTE
MAX_TRIANGLES = 1_000_000
KEPT_TRIANGLES = 20_000
SMALLEST, LARGEST = 0.01, 50
"""Of a mesh's longest side, in metres."""
Up = Literal["y", "z"]
_FROM_Y_UP = [2, 0, 1]
"""glTF's front, +Z, becomes +X."""


def _load(path: Path) -> tuple[Array, Array]:
    suffix = path.suffix.lower()
    content = read_text(path, MAX_BYTES).encode() if suffix == ".obj" else path.read_bytes()
    try:
        # From its bytes, so that it cannot name other files to be read.
        scene = trimesh.load_scene(io.BytesIO(content), suffix[1:], skip_materials=True, process=False)
        placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
        meshes = [(at, mesh) for at, name in placed if isinstance(mesh := scene.geometry[name], trimesh.Trimesh)]
        count = sum(len(mesh.faces) for _, mesh in meshes)
        corners = [
            mesh.vertices[mesh.faces] @ at[:3, :3].T + at[:3, 3] for at, mesh in meshes if count <= MAX_TRIANGLES
        ]
    except Exception as error:  # Its parsers raise nearly anything on a damaged file.
        raise InputError(f"cannot be read as {suffix} ({str(error)[:80]}); export it again, uncompressed") from error
    if count > MAX_TRIANGLES:
        raise InputError(f"has {count} triangles, past the limit of {MAX_TRIANGLES}; decimate it")
    if not count or not np.isfinite(vertices := np.concatenate(corners).reshape(-1, 3)).all():
        raise InputError("has no triangles, or some that are not finite; export it again, uncompressed")
    return vertices, np.arange(len(vertices)).reshape(-1, 3)


def _guess_up(vertices: Array, suffix: str) -> Up:
    """The axis on which it stands at zero, or else the format's custom."""
    on_y, on_z = np.abs(vertices.min(0)[1:]) < 0.01 * np.ptp(vertices, axis=0).max()
    if suffix != ".glb" and on_y != on_z:
        return "y" if on_y else "z"
    return "z" if suffix == ".stl" else "y"


def _welded(vertices: Array, faces: Array, cell: float) -> tuple[Array, Array]:
    """With the vertices of each cell as one."""
    cells = np.rint(vertices / cell).astype(np.int64)
    cells -= cells.min(0)
    _, group, counts = np.unique(
        np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1), return_inverse=True, return_counts=True
    )
    faces = group[faces]
    means = np.stack([np.bincount(group, axis) / counts for axis in vertices.T], 1)
    used, faces = np.unique(faces[(faces != np.roll(faces, 1, 1)).all(1)], return_inverse=True)
    return means[used], faces.reshape(-1, 3)


@lru_cache(maxsize=32)
def _read(path: Path, modified: int, scale: float, up: Up | None) -> tuple[Shape, str]:
    vertices, faces = _load(path)
    notes = []
    if not up:
        up = _guess_up(vertices, path.suffix.lower())
        notes += [f"{up.upper()} up"] * (path.suffix.lower() != ".glb")
    vertices = scale * (vertices[:, _FROM_Y_UP] if up == "y" else vertices)
    size = np.ptp(vertices, axis=0)
    if not SMALLEST <= size.max() <= LARGEST:
        raise InputError(
            f"is {size.max():.3g} m long, and a mesh may be from {SMALLEST} to {LARGEST} m; "
            "give the object a 'scale', such as 0.01 for centimetres or 0.001 for millimetres"
        )
    vertices, faces = _welded(vertices - vertices.min(0) - size / 2, faces, size.max() * 1e-5)
    edges = np.sort(np.stack([faces, np.roll(faces, 1, 1)], -1).reshape(-1, 2))
    if (np.unique(edges @ [len(vertices), 1], return_counts=True)[1] == 1).any():
        notes.append("it is not closed, so its holes are taken as covered")
    if (count := len(faces)) > KEPT_TRIANGLES:
        cell = size.max() / 400
        while len((fewer := _welded(vertices, faces, cell))[1]) > KEPT_TRIANGLES:
            cell *= 1.4
        vertices, faces = fewer
        notes.append(f"its {count} triangles are thinned to {len(faces)}")
    if not len(faces):
        raise InputError("has no triangles with any area; export it again")
    links = coo_array((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel())), (len(vertices),) * 2)
    pieces, labels = connected_components(links, directed=False)
    order = np.argsort(labels[faces[:, 0]], kind="stable")
    ends = np.searchsorted(labels[faces[order, 0]], np.arange(1, pieces))
    hulls, error = convex_parts(np.split(vertices[faces[order]], ends))
    if error > 2 * TOLERANCE:
        notes.append(f"it collides as {len(hulls)} convex parts, which fill hollows up to {100 * error:.0f} cm deep")
    return Shape("mesh", size, vertices, faces, hulls), "; ".join(notes)


def read_mesh(path: Path, scale: float = 1, up: Up | None = None) -> tuple[Shape, str]:
    """The shape, and what was assumed of it or repaired."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: cannot be a mesh; the formats are {', '.join(SUFFIXES)}")
    require_file(path, MAX_BYTES)
    with located(path):
        return _read(path.resolve(), path.stat().st_mtime_ns, scale, up)
