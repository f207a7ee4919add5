"""Reads C3D files of labelled points: joint centres, or a full-body marker set."""

import os
import struct
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_arrays, require_file
from maskmime.geometry.rotations import Array
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.readers.choices import choose
from maskmime.motion.readers.numbers import MAX_VALUE, check_timing
from maskmime.motion.readers.point_labels import joint_centres, split_label
from maskmime.motion.skeleton import SourceMotion

MAX_BYTES = 128 * MEGABYTE
MAX_POINTS = 1024
_SECONDS, _SECONDS_A_MEGABYTE = 20, 3
_SIGNATURE = 0x50
_CHILD = Path(__file__).with_name("c3d_child.py")
_MOST_TRIMMED = 0.5
"""The share of a take that may be cut from its ends, while the performer walks into or out of view."""


def _parse_apart(path: Path) -> dict[str, Array]:
    with path.open("rb") as stream:
        header = stream.read(512)
    if len(header) < 512 or header[1] != _SIGNATURE:
        raise InputError("not a C3D file, or one that is cut short; export it again")
    if not find_spec("ezc3d"):
        raise InputError("reading C3D needs ezc3d; install it with: pip install 'maskmime[c3d]'")
    limit = _SECONDS + _SECONDS_A_MEGABYTE * path.stat().st_size / MEGABYTE
    with TemporaryDirectory() as folder:
        target = Path(folder, "points.npz")
        command = [sys.executable, "-P", str(_CHILD), str(path.resolve()), str(target)]
        # Each of OpenBLAS's threads would take a share of the child's limit on memory.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        try:
            child = subprocess.run(command, capture_output=True, timeout=limit, env=environment, check=False)
        except subprocess.TimeoutExpired:
            raise InputError(f"not read within {limit:.0f} s, so it may be damaged; export it again") from None
        if child.returncode:
            cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200] or "its parser crashed"
            raise InputError(f"not a usable C3D file ({cause}); export it again")
        arrays = read_arrays(target, ("labels", "points", "fps"))
    # ezc3d stops without a word where the file does. Exporters disagree on whether the last frame is counted.
    first, last = struct.unpack_from("<2H", header, 6)
    if (frames := arrays["points"].shape[1]) < last - first:
        raise InputError(f"cut short, after {frames} of its {last - first + 1} frames; export it again")
    return arrays


def read_c3d(path: Path, hints: Hints = NO_HINTS) -> SourceMotion:
    require_file(path, MAX_BYTES)
    with located(path):
        try:
            arrays = _parse_apart(path)
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})") from error
        fps = hints.source_fps or float(arrays["fps"])
        return parse_points(arrays["labels"].tolist(), arrays["points"], fps, hints)


def parse_points(labels: list[str], points: Array, fps: float, hints: Hints) -> SourceMotion:
    """From points [P, T, 3] that are NaN or zero where they were hidden."""
    # These need SciPy, which takes a while to import.
    from maskmime.motion.readers.marker_gaps import MAX_GAP_SECONDS, fill_gaps
    from maskmime.motion.readers.positions import motion_from_positions

    if len(points) > MAX_POINTS:
        raise InputError(f"past the limit of {MAX_POINTS} points; export only the labelled ones")
    check_timing(points.shape[1], fps)
    visible = np.asarray((np.abs(points) < MAX_VALUE).all(2) & points.any(2))
    points = np.where(visible[..., None], points, np.nan).astype(float)
    performers: dict[str, dict[str, Array]] = {}
    for label, track, seen in zip(labels, points, visible, strict=False):
        performer, name = split_label(label)
        if name and seen.any():
            performers.setdefault(performer, {}).setdefault(name, track)
    # A prop, or a stray label, is no performer.
    most = max(map(len, performers.values()), default=0)
    names = [performer for performer, tracks in performers.items() if 2 * len(tracks) > most]
    raw = performers[names[choose(names, hints, "performers")]] if names else {}
    tracks = fill_gaps(raw, points, fps)

    span = _span_in_view(tracks)
    whole = {name: track[span] for name, track in tracks.items() if not np.isnan(track[span]).any()}
    lost = sorted(set(tracks) - set(whole))
    try:
        centres = joint_centres(whole)
    except InputError:
        joint_centres({name: np.nan_to_num(track) for name, track in tracks.items()})
        raise InputError(
            f"the points for the {', '.join(lost)} are hidden for over {MAX_GAP_SECONDS:g} s; fill those gaps in the "
            "capture software, or export the part before or after them"
        ) from None
    kept = span.stop - span.start
    check_timing(kept, fps)
    gaps = sum(bool(np.isnan(raw[name][span]).any()) for name in whole)
    notes = [
        *[f"filled gaps in {gaps} points"] * bool(gaps),
        *[f"did without {', '.join(lost)} (long hidden)"] * bool(lost),
        *[f"kept frames {span.start} to {span.stop - 1}, in which the performer is in view"] * (kept < points.shape[1]),
    ]
    return motion_from_positions(centres, fps, ("+z", "+x"), tuple(notes), "check their labels")


def _span_in_view(tracks: dict[str, Array]) -> slice:
    """The frames between the last point's first sight and the first point's last. One seldom seen has no say."""
    spans = [np.flatnonzero(~np.isnan(track[:, 0]))[[0, -1]] for track in tracks.values()]
    if not spans:
        return slice(0, 0)
    usual = np.median([end - start for start, end in spans])
    starts, ends = np.transpose([span for span in spans if span[1] - span[0] >= (1 - _MOST_TRIMMED) * usual])
    return slice(int(starts.max()), max(int(starts.max()), int(ends.min())) + 1)
