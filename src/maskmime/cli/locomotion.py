"""The command that makes a locomotion set."""

import textwrap
from pathlib import Path
from typing import Annotated

import tyro

from maskmime.cli.output import Output
from maskmime.control import locomotion as sets
from maskmime.motion.writers.options import OutputOptions


def locomotion(
    manner: Annotated[str | None, tyro.conf.arg(metavar="MANNER")] = None,
    /,
    *,
    output: Output,
    rig: Annotated[Path | None, tyro.conf.arg(metavar="CHARACTER")] = None,
    rig_mapping: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None,
    in_place: bool = False,
    fps: float | None = None,
    json: Annotated[Path | None, tyro.conf.arg(metavar="FILE")] = None,
    seed: int = 0,
    weights: str | None = None,
) -> int:
    """Make a game character's looping clips: idle, walk, run, backwards, both strafes and both turns.

    Args:
        manner: Such as "walk like an old man". Without one, the clips are plain.
        output: A .glb, .gltf, .vrm or .fbx file, which gets all eight as named animations.
        rig: A .glb, .gltf, .vrm, .fbx or .bvh character to put them on, in place of the mannequin.
        rig_mapping: A YAML file that names the character's bones, or sets the scale of its world.
        in_place: Take out the root's travel and turn.
        fps: The clips' rate; 30 by default.
        json: Write each clip's velocity and foot contacts to this file too.
        seed: Picks the carriage and the arms' swing.
        weights: A training run to use in place of the shipped weights.
    """
    sets.check_outputs(Path(output), OutputOptions(fps=fps, rig=rig, rig_mapping=rig_mapping), json)
    clips = sets.locomotion(manner, seed=seed, weights=weights)
    notes = clips.save(output, fps=fps, rig=rig, rig_mapping=rig_mapping, in_place=in_place, json=json)
    said = "\n".join(filter(None, (str(clips), notes)))
    print(f"{output}\n{textwrap.indent(said, '  ')}")
    return 0
