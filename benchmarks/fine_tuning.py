"""Fine-tunes the shipped weights on ten clips of one style, and measures what that gains and what it costs.

    python benchmarks/fine_tuning.py LIBRARY PATTERN CAPTION -o FOLDER [--backwards] [--minutes 20]

Of the library's training clips whose names match the pattern, the first ten are all that training sees, and the next
five are held out. The library's test split is only measured on.
"""

import json
import subprocess
import sys
import time
import warnings
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import tyro

import maskmime
from maskmime.body import humanoid
from maskmime.cli.output import Output
from maskmime.control.rollout.tracking import LOST_AT, track_clips
from maskmime.motion.clip import Clip, load_clip, save_clip
from maskmime.motion.library import list_library

TRAINED, HELD_OUT = 10, 5
SEEDS = 5


def command(*words: object) -> None:
    if status := subprocess.run([sys.executable, "-m", "maskmime", *map(str, words)], check=False).returncode:
        raise SystemExit(status)


def follow(clip: Clip, weights: str) -> tuple[float, int]:
    """The controller's mean error in millimetres, with any frames after a fall, and how many runs lose the clip.

    One run of a hard clip is a matter of luck, so it and its mirror image are each begun at three early frames.
    """
    body = humanoid()
    runs = [side[first:] for side in (clip.qpos, body.mirrored(clip.qpos)) for first in (0, 3, 6)]
    errors = [
        np.linalg.norm(body.kinematics(recording.qpos)[0] - body.kinematics(qpos)[0], axis=-1).mean(1)
        for qpos, recording in zip(runs, track_clips(body, runs, "full", "controller", weights), strict=True)
    ]
    return 1000 * np.mean([error.mean() for error in errors]), sum(error.max() > LOST_AT for error in errors)


def prompt(caption: str, weights: str) -> str:
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", maskmime.PromptWarning)
        scene = {"seconds": 6, "goals": [{"text": caption}]}
        reports = [maskmime.animate(scene, seed=seed, weights=weights).report for seed in range(SEEDS)]
    done = sum(report.fell_at is None and all(goal.met for goal in report.goals) for report in reports)
    return f"read as {reports[0].prompts[0][1]!r}{', with a warning' * bool(warned)}; done by {done} of {SEEDS} seeds"


def measure(library: Path, weights: str, path: Path, protocols: tuple[str, ...]) -> dict[str, dict]:
    if not path.exists():
        command("eval", library, "--split", "test", "--weights", weights, "--json", path, "--only", *protocols)
    return json.loads(path.read_text())["results"]


def main(
    library: Path,
    pattern: str,
    caption: str,
    /,
    *,
    output: Output,
    backwards: bool = False,
    minutes: float = 20,
    protocols: tuple[str, ...] = ("tracker", "full", "vr", "steering", "reach", "sit", "text", "get-up"),
) -> None:
    body, folder = humanoid(), Path(output)
    run = str(folder / "run")
    listed = list_library(library, split="train", kinds=("upright", "noisy"))
    clips = []
    for name in sorted(clip.name for clip in listed if fnmatch(clip.name, pattern))[: TRAINED + HELD_OUT]:
        qpos = load_clip(library / f"{name}.npz", body).qpos
        clips.append(Clip(qpos[::-1] if backwards else qpos, name, caption))
    for clip in clips[:TRAINED]:
        save_clip(folder / f"clips/{clip.name}.npz", clip, body)
    began = time.monotonic()
    command("train", "all", folder / "clips", "-o", run, "--from", "pretrained", "--minutes", minutes)
    print(f"Training took {(time.monotonic() - began) / 60:.1f} minutes\n")

    print("| Held-out clip | Shipped | Fine-tuned | Ratio | Runs lost |\n|---|---|---|---|---|")
    for clip in clips[TRAINED:]:
        (old, lost), (new, still_lost) = follow(clip, "pretrained"), follow(clip, run)
        print(f"| {clip.name} | {old:.1f} mm | {new:.1f} mm | {new / old:.2f} | {lost}, then {still_lost} |")
    print(f"\nShipped: {prompt(caption, 'pretrained')}\nFine-tuned: {prompt(caption, run)}", flush=True)

    before = measure(library, "pretrained", folder / "before.json", protocols)
    after = measure(library, run, folder / "after.json", protocols)
    print("\n| Protocol | Episodes | Shipped | Fine-tuned | Points |\n|---|---|---|---|---|")
    for name, result in before.items():
        old, new = result["success"], after[name]["success"]
        print(f"| {name} | {result['episodes']} | {old:.1%} | {new:.1%} | {100 * (new - old):+.1f} |")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
