# maskmime animate examples/02_duck_and_touch.yaml -o duck.bvh --seed 1
# Duck under something, then be at a shelf on time with the left hand on it, and pick something off a low table.
seconds: 15
goals:
  - {from: 0.5, to: 2.5, path: {points: [[0, 0], [2, 0]]}}
  - {from: 2.5, to: 5.5, path: {points: [[2, 0], [4.4, 0]], head_height: 1.15}}
  - at: 9
    keyframe:
      head: {position: [7, 2, 1.52], rotation: 30}
      left_hand: {position: [7.3, 2.45, 1.3]}
  - {from: 10, to: 14, reach: {joint: right_hand, position: [7.9, 1.6, 0.6]}}
