"""Reads HumanML3D's index, captions and splits."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from maskmime.errors import InputError, located
from maskmime.files import MEGABYTE, read_arrays, read_text
from maskmime.motion.clip import Segment
from maskmime.motion.labels import Entry, Labels
from maskmime.motion.readers.numbers import number

COLUMNS = ("source_path", "start_frame", "end_frame", "new_name")
_HZ = 20
_MAX_LIST_BYTES = 64 * MEGABYTE
_TRIMS = {"eyes_japan_dataset": 3, "mpi_hdm05": 3, "totalcapture": 1, "mpi_limits": 1, "transitions_mocap": 0.5}
"""Seconds that HumanML3D cuts from the start of these collections' takes before it counts frames."""


def _texts_folder(index: Path) -> Path | None:
    return next(
        (folder for folder in (index.parent / "texts", *sorted(index.parent.glob("*/texts"))) if folder.is_dir()), None
    )


def find_humanml_index(folder: Path) -> Path | None:
    """HumanML3D's index, if it lies in this folder or one just inside, with its texts."""
    candidates = (folder / "index.csv", *sorted(folder.glob("*/index.csv")))
    return next((path for path in candidates if path.is_file() and _texts_folder(path)), None)


def _read_captions(path: Path | None) -> Iterator[Segment]:
    """With their seconds in HumanML3D's own clip."""
    for line, content in enumerate(read_text(path, MEGABYTE).split("\n") if path else [], 1):
        if content.strip():
            caption, *rest = content.strip().rsplit("#", 3)
            words = rest[1:] if len(rest) == 3 else ["0", "0"]
            with located(path):
                start, end = (0 if word.lower() == "nan" else number(word, line) for word in words)
            yield Segment(caption.strip(), start, end or math.inf)


def _labels(segments: list[Segment], split: str, *, humanml_times: bool = False) -> Labels:
    return Labels(segments[0].caption if segments else "", split, "", tuple(segments), humanml_times)


def read_humanml(path: Path, rows: Iterable[tuple[int, dict[str, str]]]) -> tuple[list[Entry], list[str]]:
    """A row labels its span of an AMASS take, and HumanML3D's own arrays of that span and of its mirror image."""
    if not (texts := _texts_folder(path)):
        raise InputError(f"{path}: HumanML3D's folder 'texts' is not beside it")
    lists = [file for name in ("test.txt", "val.txt") if (file := texts.parent / name).is_file()]
    held_out = {name for file in lists for name in read_text(file, _MAX_LIST_BYTES).split()}
    captioned = {file.stem: file for file in texts.glob("*.txt")}
    entries = []
    for line, row in rows:
        name, take = Path(row["new_name"]).stem, row["source_path"].removesuffix(".npy")
        if not name or name.startswith("M"):
            continue
        place, split = f"{path}: line {line}", "test" if name in held_out else "train"
        trim = max(_TRIMS.get(part, 0) for part in take.replace("\\", "/").lower().split("/"))
        with located(path):
            start, end = (number(row[key], line) / _HZ + trim for key in ("start_frame", "end_frame"))
        end = end if end > trim else math.inf
        own, mirrored = ([*_read_captions(captioned.get(stem))] for stem in (name, f"M{name}"))
        in_take = [Segment(text, start + first, end if math.isinf(last) else start + last) for text, first, last in own]
        entries += [
            Entry(place, take, _labels(in_take, split, humanml_times=True), amass_name=True),
            Entry(place, f"{name}.npy", _labels(own, split)),
            Entry(place, f"M{name}.npy", _labels(mirrored, split)),
        ]
    return entries, [] if lists else [f"{texts.parent} has no test.txt or val.txt, so every take is train"]


def in_true_seconds(segments: Iterable[Segment], take: Path) -> tuple[Segment, ...]:
    """HumanML3D keeps every int(fps / 20)-th frame of a take, which is 20 a second only if 20 divides its rate."""
    rates = read_arrays(take, ("mocap_framerate", "mocap_frame_rate")) if take.suffix.lower() == ".npz" else {}
    stated = (float(rate.item()) for rate in rates.values() if rate.size == 1 and rate.dtype.kind in "fiu")
    fps = next((rate for rate in stated if _HZ <= rate < math.inf), _HZ)
    stretch = _HZ * int(fps / _HZ) / fps
    return tuple(Segment(caption, start * stretch, end * stretch) for caption, start, end in segments)
