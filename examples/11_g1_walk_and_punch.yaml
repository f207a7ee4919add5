# maskmime animate examples/11_g1_walk_and_punch.yaml -o punch.glb --body g1
seconds: 12
goals:
  - {from: 0, to: 6, steer: {direction: 0, speed: 0.7}}
  - {from: 6, to: 12, steer: {direction: 60, speed: 0.7}}
  - {from: 2, to: 10, adapt: {parts: [arms], text: punch}}
