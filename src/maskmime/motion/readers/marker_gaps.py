"""Fills the frames in which a marker was hidden."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy.interpolate import PchipInterpolator

from maskmime.geometry.rotations import Array, cross, frame_from, inverse, norm, rotate, unit

MAX_GAP_SECONDS = 0.5
"""The longest that is bridged in time alone."""
_NEIGHBOURS = 5
_RIGID = 0.012
"""How much the distance between markers on one segment may vary, as a share of the performer's size."""
_JUDGED_FRAMES = 200


def _seen(track: Array) -> Array:
    return np.asarray(~np.isnan(track[..., 0]))


def _carried(track: Array, first: Array, second: Array, third: Array, play: float) -> Array:
    """The marker with those gaps filled in which three others on its segment were seen."""
    held = _seen(first + second + third)
    held[held] = norm(cross(unit(second - first)[held], unit(third - first)[held])) > 0.2
    known, wanted = np.flatnonzero(held & _seen(track)), np.flatnonzero(held & ~_seen(track))
    if not len(known) or not len(wanted):
        return track
    axes = frame_from(second - first, third - first)
    local = rotate(inverse(axes[known]), (track - first)[known])
    # A knee keeps its distance from points on the pelvis, and yet swings among them.
    if norm(local.std(0)) > play:
        return track
    filled = track.copy()
    filled[wanted] = first[wanted] + rotate(axes[wanted], np.stack([np.interp(wanted, known, x) for x in local.T], 1))
    return filled


def _bridged(track: Array, longest: float) -> Array:
    """The marker with its gaps of at most `longest` frames interpolated."""
    known, wanted = np.flatnonzero(_seen(track)), np.flatnonzero(~_seen(track))
    if len(known) < 2:
        return track
    wanted = wanted[(wanted > known[0]) & (wanted < known[-1])]
    after = np.searchsorted(known, wanted)
    wanted = wanted[known[after] - known[after - 1] - 1 <= longest]
    filled = track.copy()
    if len(wanted):
        filled[wanted] = PchipInterpolator(known, track[known])(wanted)
    return filled


def fill_gaps(tracks: Mapping[str, Array], helpers: Array, fps: float) -> dict[str, Array]:
    """Tracks [T, 3] that are NaN where hidden, filled as far as they can be.

    `helpers` [M, T, 3] are all of the performer's markers; those that keep their distance from a hidden one carry it.
    """
    filled = {}
    for name, track in tracks.items():
        seen = np.flatnonzero(_seen(track))
        if 0 < len(seen) < len(track):
            frames = seen[:: 1 + len(seen) // _JUDGED_FRAMES]
            distances = np.ma.masked_invalid(norm(helpers[:, frames] - track[frames]))
            size = distances.mean(1).max()
            wobble = np.where(distances.mean(1).filled(0) > 0, distances.std(1).filled(np.inf), np.inf)
            rigid = [helper for helper in np.argsort(wobble)[:_NEIGHBOURS] if wobble[helper] < _RIGID * size]
            for first, second, third in combinations(rigid, 3):
                track = _carried(track, helpers[first], helpers[second], helpers[third], _RIGID * size)
            track = _bridged(track, MAX_GAP_SECONDS * fps)
        filled[name] = track
    return filled
