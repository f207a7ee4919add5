"""A whole body from a headset, live: each frame brings a head and two hands, and nothing is known of the next.

Name takes or imported clips (.npz) to stand in for the headset. With none, another character wears it.
"""

import math
import sys

import numpy as np
from scipy.spatial.transform import Rotation

import maskmime
from maskmime import Character, Target

JOINTS = ["head", "left_hand", "right_hand"]
SETTLING = 45
LOST_AT = 0.5


def to_eyes(head_quats: np.ndarray) -> np.ndarray:
    """From the head joint, at the base of the skull, to the point between the eyes that a headset reports."""
    return Rotation.from_quat(head_quats, scalar_first=True).apply([0.1, 0, 0.08])


def follow(positions: np.ndarray, head_quats: np.ndarray) -> maskmime.Take:
    """From the eyes and hands [T, 3, 3] and the head's rotation [T, 4]. The first pose is held while it settles."""
    w, _, _, z = head_quats[0]
    start = positions[0, 0] - to_eyes(head_quats[0])
    character = Character(position=start[:2], facing=math.degrees(2 * math.atan2(z, w)))
    for frame in [0] * SETTLING + list(range(len(positions))):
        eyes, left, right = positions[frame]  # An application would poll its headset here, 30 times a second.
        head = eyes - to_eyes(head_quats[frame])
        character.step(
            Target("head", head, rotation=head_quats[frame]), Target("left_hand", left), Target("right_hand", right)
        )
        # It would draw character.body_pos and character.body_quat here.
    return character.take()


def wearers() -> list[dict]:
    if files := [word for word in sys.argv[1:] if word.endswith(".npz")]:
        return [dict(np.load(file)) for file in files]
    goals = [
        {"from": 0.5, "to": 3, "steer": {"speed": 1}},
        {"from": 3, "to": 6, "steer": {"direction": 100, "speed": 0.8}, "text": "wave with the right hand"},
        {"from": 6, "to": 9, "text": "squat"},
    ]
    take = maskmime.animate({"goals": goals}, seed=5)
    return [{"body_names": take.body_names, "body_pos": take.body_pos, "body_quat": take.body_quat}]


errors, worn = [], wearers()
for wearer in worn:
    links = [list(wearer["body_names"]).index(name) for name in JOINTS]
    given = wearer["body_pos"][:, links]
    head_quats = wearer["body_quat"][:, links[0]]
    reported = given.copy()
    reported[:, 0] += to_eyes(head_quats)
    take = follow(reported, head_quats)
    reached = take.body_pos[SETTLING + 1 :, [take.body_names.index(name) for name in JOINTS]]
    # The delay is the shift in time that best lines the character up with the headset.
    misses = [np.linalg.norm(reached[lag:] - given[: len(given) - lag], axis=-1).mean(-1) for lag in range(6)]
    if misses[0].max() < LOST_AT:
        errors.append([miss.mean() for miss in misses])

take.save("vr.bvh")
print(f"kept up with {len(errors)} of {len(worn)}; the last is in vr.bvh: {take.report}")
if errors:
    by_lag = 1000 * np.mean(errors, 0)
    print(f"head and hands are {by_lag[0]:.0f} mm from the newest pose, once the step that it is given to is done")
    print(f"they best match the pose of {by_lag.argmin()} frames before it, at {by_lag.min():.0f} mm")
