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

import maskmime
from maskmime.cli.output import Output


def command(*words: object) -> None:
    if status := subprocess.run([sys.executable, "-m", "maskmime", *map(str, words)], check=False).returncode:
        raise SystemExit(status)


def follow(clip: Path, model: str, weights: str) -> str:
    """The mean distance of the joints from the clip's, over every frame, including any after a fall."""
    take = maskmime.track(clip, model=model, weights=weights)
    error = 1000 * np.linalg.norm(take.body_pos - take.ref_body_pos, axis=-1).mean()
    return f"{error:.0f} mm" + ("" if take.report.fell_at is None else f", fell at {take.report.fell_at:.1f} s")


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
    for clip in sorted(clips.rglob("*.npz")):
        for model in ("tracker", "controller"):
            print(f"| {clip.stem} | {model} | {follow(clip, model, 'pretrained')} | {follow(clip, model, str(run))} |")
    print("\n| Protocol | Episodes | Shipped | Fine-tuned | Points |\n|---|---|---|---|---|")
    for name, result in before.items():
        old, new = result["success"], after[name]["success"]
        print(f"| {name} | {result['episodes']} | {old:.1%} | {new:.1%} | {100 * (new - old):+.1f} |")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
