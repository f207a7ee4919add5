"""A script that turns a C3D file into an `.npz` of its points. ezc3d can crash on a damaged file, so it runs apart."""

import sys
from contextlib import suppress

import ezc3d
import numpy as np

_MOST_MEMORY = 8 << 30


def main(source: str, target: str) -> None:
    # Windows and macOS have no such limit.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    file = ezc3d.c3d(source)
    group = file["parameters"]["POINT"]
    # Past 255 points, the labels go on in LABELS2 and so on.
    labels = [label for key in sorted(group) if key.startswith("LABELS") for label in group[key]["value"]]
    points = file["data"]["points"][:3].transpose(1, 2, 0).astype(np.float32)
    np.savez(target, labels=np.array(labels, str), points=points, fps=file["header"]["points"]["frame_rate"])


if __name__ == "__main__":
    main(*sys.argv[1:])
