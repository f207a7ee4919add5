"""Step a character as a game would: chase a moving point, and then wave."""

import math

from maskmime import Character, Steer, Target

character = Character(seed=1)
while character.time < 8:
    x, y, _ = character.body_pos[0]
    dx, dy = 3 * math.cos(character.time / 3) - x, 3 * math.sin(character.time / 3) - y
    character.step(Steer(direction=math.degrees(math.atan2(dy, dx)), speed=min(1.5, math.hypot(dx, dy))))

while character.time < 10:
    character.step(Steer(speed=0, facing=90))

x, y, _ = character.body_pos[0]
while character.time < 13:
    hand = x + 0.35 + 0.15 * math.sin(7 * character.time), y + 0.25, 1.65
    character.step(Steer(speed=0, facing=90), Target("right_hand", hand))

take = character.take()
take.save("live.bvh")
print(take.report)
