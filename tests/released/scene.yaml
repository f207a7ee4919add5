format_version: 1
seconds: 3
seed: 3
start: {position: [0.5, 0], facing: 10}
objects:
  - {name: seat, kind: stool, position: [-2, 2], facing: 90, seat_height: 0.45}
pushes:
  - {at: 0.2, force: [0, 60, 0], seconds: 0.1}
goals:
  - {from: 0, to: 1.5, steer: {direction: 10, speed: 0.8}}
  - {from: 1.5, to: 3, live: true, path: {points: [[1.5, 0.2], [3, 0.6]], speed: 1}}
  - {from: 0.5, to: 3, adapt: {parts: [left_arm], text: wave}}
