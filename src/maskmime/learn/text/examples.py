"""What a library has to teach the motion model: named acts, captioned stretches, and clips with only a description."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.text.features import features_of
from maskmime.control.text.motion_model import Form
from maskmime.control.text.travel import plain_pace
from maskmime.control.text.words import plain
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, about_axis, heading, norm
from maskmime.motion.captions.acts import Act, catalogue, may_show, stretches, title_of
from maskmime.motion.captions.moments import LocalMotion
from maskmime.motion.captions.wordings import NAMES, phrases
from maskmime.motion.clip import Clip, Segment, load_clip
from maskmime.motion.labels import match_labels
from maskmime.motion.library import list_library
from maskmime.motion.readers.index import read_index

KINDS = ("upright", "floor", "acrobatic", "noisy")
"""A seat is left out, since a take has nothing to sit on. The controller is tried on the rest."""
_LONGEST, _SHORTEST = 8 * CONTROL_HZ, CONTROL_HZ
_NOISY = 0.3
"""Comes off the merit of a clip with a glitch."""
_SAMPLED = 5
_PER_CLIP = 3
_CANDIDATES = 8
_AS_CLEAR = 0.2
"""An example whose merit is further than this below the best may well show something else."""
_SUFFIX = re.compile(r"\.[A-Za-z]\w{2,3}$")


class Example(NamedTuple):
    """A stretch of a clip, as features."""

    features: Array
    merit: float = 0


@dataclass(eq=False)
class Subject:
    """What becomes an entry of the model."""

    name: str
    form: Form
    wordings: list[str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)


def captioned_clips(library: Path, body: Body, captions: Path | None) -> Iterator[Clip]:
    """The train split, a clip at a time, each with any captions that a table gives it."""
    files = sorted(library / f"{clip.name}.npz" for clip in list_library(library, split="train", kinds=KINDS))
    entries = read_index(captions)[0] if captions else []
    # A table names the files that were imported, whose suffixes the library's clips have lost.
    entries = [replace(entry, file=_SUFFIX.sub("", entry.file)) for entry in entries]
    for path, labels in zip(files, match_labels(files, entries)[0], strict=True):
        clip = load_clip(path, body)
        if not labels:
            yield clip
        elif labels.split != "test":
            whole = (Segment(labels.caption, 0, math.inf),) * bool(labels.caption)
            yield replace(clip, segments=tuple(dict.fromkeys(clip.segments + (labels.segments or whole))))


def _on_both_feet(body: Body, qpos: Array) -> Array:
    """Some captures of a person who only stands have one leg stuck out to the side. These get the legs of standing."""
    positions, rotations = body.kinematics(qpos[::_SAMPLED])
    ankles = positions[:, body.indices("left_ankle", "right_ankle")]
    facings = heading(rotations[:, 0])
    left, right = np.median(to_heading_frame(ankles, positions[:, 0], facings)[..., 1], 0)
    still = np.percentile(norm(ankles - np.median(ankles, 0)), 90) < 0.15 and np.median(ankles[..., 2], 0).max() < 0.3
    if not (still and np.median(qpos[:, 2]) > 0.9 and left - right > 0.5 and abs(left + right) > 0.15):
        return qpos
    rotations = body.kinematics(qpos)[1]
    lower = [0, *body.indices(*body.parts["legs"])]
    rotations[:, lower] = about_axis(2, np.median(np.unwrap(facings))) @ body.kinematics(body.standing)[1][lower]
    return body.qpos_from(np.tile(body.standing[:3], (len(qpos), 1)), rotations)


def find_subjects(body: Body, clips: Iterable[Clip]) -> list[Subject]:
    """Every named act, whether or not the clips show it, and then whatever their captions describe."""
    acts, unshown = catalogue()
    named = {act.name: Subject(act.name, act.form, [act.name, *act.also]) for act in acts}
    trained = {phrase for name in NAMES for phrase in phrases(name)}
    captioned: dict[object, Subject] = {}
    for clip in clips:
        clip = replace(clip, qpos=_on_both_feet(body, clip.qpos))
        features = features_of(body, clip.qpos).astype("f4")
        title = plain(title_of(clip.caption))
        described = title and not clip.segments and title not in trained and not plain_pace(title)
        shown = [act for act in acts if may_show(act, clip)]
        motion = LocalMotion(body, clip.qpos) if shown or described else None
        for act in shown:
            assert motion
            for rank, (start, end, merit) in enumerate(stretches(act, clip, motion, _PER_CLIP)):
                merit -= _NOISY * (clip.kind == "noisy") + 0.05 * rank
                named[act.name].examples.append(Example(features[start:end].copy(), merit))
        name = f"the motion of clip {clip.name}"
        if described and motion and len(features) >= _SHORTEST:
            long = len(features) > _LONGEST
            start, end, merit = stretches(Act(title), clip, motion, 1)[0] if long else (0, len(features), 0)
            subject = captioned.setdefault(title, Subject(name, "captioned"))
            subject.captions += [clip.caption] * (clip.caption not in subject.captions)
            subject.examples.append(Example(features[start:end].copy(), merit))
        for caption, begins, ends in clip.segments:
            start, end = round(begins * CONTROL_HZ), round(min(ends * CONTROL_HZ + 1, len(features)))
            if end - start >= _SHORTEST:
                example = Example(features[start:end][:_LONGEST].copy())
                subject = captioned.setdefault((clip.name, start, end), Subject(name, "captioned", examples=[example]))
                subject.captions.append(caption)
    subjects = [*named.values(), *(Subject(phrase, "unshown", [phrase]) for phrase in unshown), *captioned.values()]
    for subject in subjects:
        most = 2 if subject.form == "captioned" else _CANDIDATES
        best = sorted(subject.examples, key=lambda example: -example.merit)[:most]
        subject.examples = [one for one in best if subject.form == "once" or one.merit > best[0].merit - _AS_CLEAR]
    return subjects
