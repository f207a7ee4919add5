# Cross rough ground, stop and wave when told to, and sit down on a chair.
seconds: 18
terrain: rough
objects:
  - {name: chair, kind: chair, position: [8.5, 0.3], facing: 150}
goals:
  - {from: 0.3, to: 1.5, steer: {speed: 0.7}}
  - {from: 1.5, to: 7, path: {points: [[0.7, 0], [1.5, 0], [2.5, 0.3], [3.3, 1.1], [4.1, 1.7], [5.1, 1.9], [6, 1.8]]}}
  - {from: 7, to: 10.5, text: wave with the right hand}
  - {from: 10.5, to: 18, sit: chair}
