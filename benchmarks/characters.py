"""How well, and how fast, motion goes onto characters: `python benchmarks/characters.py hero.glb ...`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import maskmime
from maskmime.body import CONTROL_HZ, humanoid
from maskmime.evaluation.quality import foot_slide
from maskmime.geometry.rotations import norm
from maskmime.motion.rigs.anatomy import SIDES
from maskmime.motion.rigs.loading import load_rig
from maskmime.motion.rigs.retarget import retarget_to, world_scale

GOAL, SEAT = np.array([0.62, -0.25, 1.15]), 0.45
TURNS = [{"from": 5 * n, "to": 5 * n + 5, "steer": {"direction": 70 * n, "speed": 1.1}} for n in range(12)]
REACH_AND_SIT = {
    "seconds": 7,
    "objects": [{"name": "chair", "kind": "chair", "position": [-0.9, 0], "facing": 0, "seat_height": SEAT}],
    "goals": [{"to": 2.5, "reach": {"joint": "right_hand", "position": GOAL.tolist()}}, {"from": 2.5, "sit": "chair"}],
}


def player(rig, take):
    """Gives a role's joint, or points at rest that move with it, over time [T, P, 3] in the take's axes and metres."""
    scale = world_scale(rig, take._motion)
    pose = retarget_to(rig, take._motion, scale)

    def place(joint, points=None):
        at, turn = pose.world(rig.armature, joint)
        offsets = np.zeros((1, 3)) if points is None else points - rig.armature.rest[joint]
        return (at[:, None] + offsets @ turn.swapaxes(1, 2)) @ rig.axes / scale

    return place


def measure(path, walk, sit):
    rig = load_rig(path).rig
    roles, skin = rig.bones.roles, rig.armature.skin
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        walk.save(Path(folder, "out.glb"), rig=path)
        seconds = time.process_time() - start
    place = player(rig, walk)
    feet = [roles[role] for side in SIDES for role in (f"{side}_ankle", f"{side}_foot") if role in roles]
    slide = norm(np.diff(np.concatenate([place(joint) for joint in feet], 1), axis=0)).min(1).mean() * CONTROL_HZ
    line = f"{path.name:32} {seconds:.2f} s  slide {100 * slide:.1f} cm/s"
    place = player(rig, sit)
    if knuckles := [finger.joints[0] for finger in rig.hands["right"].fingers]:
        line += f"  reach {100 * norm(np.mean([place(joint)[72, 0] for joint in knuckles], 0) - GOAL):.1f} cm"
    if skin:
        parts = [place(j, skin.points[skin.joints == j])[-1] for j in (roles["pelvis"], *rig.pair("hip"))]
        over = [z for x, _, z in np.concatenate(parts) if x < -0.7]
        line += f"  seat {100 * (min(over) - SEAT):+.1f} cm"
    return line


if __name__ == "__main__":
    walk, sit = maskmime.animate({"seconds": 60, "goals": TURNS}), maskmime.animate(REACH_AND_SIT)
    miss = norm(sit.body_pos[72, humanoid().index("right_hand")] - GOAL)
    print(f"{'the takes':39}  slide {100 * foot_slide(humanoid(), walk.body_pos):.1f} cm/s  reach {100 * miss:.1f} cm")
    for name in sys.argv[1:]:
        print(measure(Path(name), walk, sit))
