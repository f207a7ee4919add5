"""Fine-tunes the shipped weights on a few motion files, and measures what that gains on them and costs elsewhere.

    python benchmarks/fine_tuning.py LIBRARY SAMPLE... -o FOLDER [--minutes 20]

The samples, which are files or folders, are all that training sees. The library's test split is only measured on.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import tyro

from maskmime.body import humanoid
from maskmime.cli.output import Output
from maskmime.control.rollout.tracking import LOST_AT, track_clips
from maskmime.motion.clip import Clip
from maskmime.motion.library import read_library


def command(*words: object) -> None:
    if status := subprocess.run([sys.executable, "-m", "maskmime", *map(str, words)], check=False).returncode:
        raise SystemExit(status)


def follow(clip: Clip, model: str, weights: str) -> str:
    """The mean distance of the joints from the clip's, over every frame, including any after a fall.

    One run of a hard clip is a matter of luck, so it and its mirror image are each begun at five of their first frames.
    """
    body = humanoid()
    runs = [side[first:] for side in (clip.qpos, body.mirrored(clip.qpos)) for first in range(0, 10, 2)]
    errors = [
        np.linalg.norm(body.kinematics(recording.qpos)[0] - body.kinematics(qpos)[0], axis=-1).mean(1)
        for qpos, recording in zip(runs, track_clips(body, runs, "full", model, weights), strict=True)
    ]
    means, lost = [1000 * error.mean() for error in errors], sum(error.max() > LOST_AT for error in errors)
    return f"{np.mean(means):.0f} mm, {lost} of {len(runs)} lost; {means[0]:.0f} mm as given"


def measure(library: Path, weights: str, path: Path, protocols: tuple[str, ...]) -> dict[str, dict]:
    command("eval", library, "--split", "test", "--weights", weights, "--json", path, "--only", *protocols)
    return json.loads(path.read_text())["results"]


def main(
    library: Path,
    samples: list[Path],
    /,
    *,
    output: Output,
    minutes: float = 20,
    protocols: tuple[str, ...] = ("tracker", "full", "vr", "steering", "reach", "sit", "text", "get-up"),
) -> None:
    folder = Path(output)
    clips, run = folder / "clips", folder / "run"
    command("import", *samples, "-o", clips)
    before = measure(library, "pretrained", folder / "before.json", protocols)
    command("train", "all", clips, "-o", run, "--from", "pretrained", "--minutes", minutes)
    after = measure(library, str(run), folder / "after.json", protocols)

    print(f"| Sample | Model | Shipped | After {minutes:g} minutes |\n|---|---|---|---|")
    for clip in read_library(clips, humanoid()):
        for model in ("tracker", "controller"):
            print(f"| {clip.name} | {model} | {follow(clip, model, 'pretrained')} | {follow(clip, model, str(run))} |")
    print("\n| Protocol | Episodes | Shipped | Fine-tuned | Points |\n|---|---|---|---|---|")
    for name, result in before.items():
        old, new = result["success"], after[name]["success"]
        print(f"| {name} | {result['episodes']} | {old:.1%} | {new:.1%} | {100 * (new - old):+.1f} |")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
