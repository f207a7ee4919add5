"""Reads NumPy's files: SMPL parameters or joint positions in an `.npz`, and joint positions in an `.npy`."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from maskmime.errors import InputError, NoMotionError, located
from maskmime.files import MEGABYTE, read_arrays, require_file
from maskmime.motion.hints import NO_HINTS, Hints
from maskmime.motion.readers import joint_arrays, smpl
from maskmime.motion.readers.choices import choose
from maskmime.motion.readers.numbers import RATE_KEYS
from maskmime.motion.readers.pickles import resaving_advice
from maskmime.motion.skeleton import SourceMotion

MAX_NPY_BYTES = 256 * MEGABYTE
MAX_KEYS = 10_000
_NESTED_RESULTS = {"smpl_params_global", "smpl_params_incam", "smpl", "results"}
"""Keys under which estimators keep a dict, which NumPy pickles."""
_WORLD, _CAMERA = re.compile("world|global"), re.compile("cam")
_PREFIX = re.compile(r"|.*(?:[/.]|(?:smpl[hx]?|world|global|cam)_)")
"""Any other word before an underscore makes another name, such as `left_hand_pose`."""
_SPACE_SUFFIXES = ("", "_world", "_global", "_incam", "_cam")
_Group = tuple[str, str]
"""What comes before and after the usual names in one motion's keys, as in `0/pose_world`."""


def _groups(keys: Collection[str], names: Collection[str]) -> list[_Group]:
    """The groups that have one of these names. Those in the world's frame are taken over a camera's."""
    pattern = re.compile(f"(|.*?[/._])({'|'.join(names)})({'|'.join(_SPACE_SUFFIXES)})")
    matches = [match for key in keys if (match := pattern.fullmatch(key))]
    groups = list(dict.fromkeys((match[1], match[3]) for match in matches))
    groups = [group for group in groups if _PREFIX.fullmatch(group[0])]
    groups = [group for group in groups if _WORLD.search("".join(group))] or groups
    # Estimators keep their networks' raw outputs deeper down than their results.
    least = min(map(_depth, groups), default=None)
    return [group for group in groups if _depth(group) == least]


def _depth(group: _Group) -> tuple[int, bool]:
    return group[0].count("/"), group != ("", "")


def _chosen(groups: list[_Group], hints: Hints) -> _Group:
    return groups[choose([(prefix or suffix).strip("/._") for prefix, suffix in groups], hints, "performers")]


def read_npz(path: Path, hints: Hints = NO_HINTS) -> SourceMotion:
    read_arrays(path, ())
    with zipfile.ZipFile(path) as archive:
        keys = {name.removesuffix(".npy"): None for name in archive.namelist()}
    with located(path):
        if len(keys) > MAX_KEYS:
            raise InputError(f"past the limit of {MAX_KEYS} arrays; stack each quantity's frames into one array")
        short = [key for key in keys if len(key) < 200]
        posed = _groups(short, smpl.POSE_KEYS)
        if not (groups := posed or _groups(short, joint_arrays.KEYS)):
            raise _no_motion(path, keys)
        prefix, suffix = _chosen(groups, hints)
    names = smpl.KEYS if posed else (*joint_arrays.KEYS, *joint_arrays.DETAIL_KEYS)
    own = {f"{prefix}{name}{suffix}": name for name in (*names, *RATE_KEYS)}
    arrays = read_arrays(path, RATE_KEYS) | {own[key]: array for key, array in read_arrays(path, own).items()}
    with located(path):
        if not posed:
            return joint_arrays.parse_joint_arrays(arrays, hints)
        space = prefix + suffix
        return smpl.parse_smpl(arrays, hints, "+y" if _WORLD.search(space) else "-y" if _CAMERA.search(space) else "+z")


def _no_motion(path: Path, keys: Collection[str]) -> InputError:
    if nested := _NESTED_RESULTS.intersection(keys):
        return InputError(f"{min(nested)} is not a plain array; {resaving_advice(path)}")
    if "betas" in keys and not any("trans" in key for key in keys):
        return NoMotionError("holds a body shape, but no motion")
    found = ", ".join(ascii(key[:40]) for key in list(keys)[:12]) or "nothing"
    return InputError(
        "holds no motion: neither a maskmime clip or take, nor SMPL's poses or body_pose, nor positions under joints; "
        f"it has {found}"
    )


def read_npy(path: Path, hints: Hints = NO_HINTS) -> SourceMotion:
    require_file(path, MAX_NPY_BYTES)
    with located(path):
        try:
            # Mapped, a header cannot claim more memory than the file fills.
            array = np.lib.format.open_memmap(path, "r")
        except Exception as error:  # A damaged header can raise nearly anything from NumPy's parser.
            if "Python objects" in str(error):
                raise NoMotionError(f"it is pickled; {resaving_advice(path)}") from error
            raise InputError(f"not a usable .npy file: {str(error)[:200]}") from error
        return joint_arrays.parse_joint_arrays({"joints": np.asarray(array)}, hints)
