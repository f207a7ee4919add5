# maskmime animate examples/01_steer.yaml -o steer.bvh
# Walk, turn left and break into a jog, then back away while facing the same way.
seconds: 14
goals:
  - {from: 0, to: 4, steer: {direction: 0, speed: 1.2}}
  - {from: 4, to: 8, steer: {direction: 90, speed: 2.4}}
  - {from: 8, to: 13, steer: {direction: -90, speed: 0.7, facing: 90}}
