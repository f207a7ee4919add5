# Climb a flight of stairs, walk down the far side, and lie down on a sofa.
seconds: 22
terrain: {kind: stairs, difficulty: 0.5}
objects:
  - {name: sofa, kind: sofa, position: [9.6, 2.5], facing: -90}
goals:
  - {from: 0, to: 10, steer: {direction: 0, speed: 0.9}}
  - {from: 10, to: 22, lie: sofa}
