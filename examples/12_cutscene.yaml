# A porter brings a crate to the table and shakes the hand of the clerk, who then sits down.
seconds: 20
objects:
  - {name: table, kind: box, position: [0, 1.2], size: [1.4, 0.6, 0.75]}
  - {name: crate, kind: box, position: [-1.9, -0.9], size: [0.3, 0.36, 0.28], facing: 15, mass: 6}
  - {name: chair, kind: chair, position: [2.1, 0.9], facing: 235}
characters:
  - name: porter
    start: {position: [-3.2, -1.2], facing: 15}
    goals:
      - {to: 3, look_at: crate}
      - {to: 10, carry: {object: crate, position: table}}
      - {from: 10, to: 14, look_at: clerk}
      - {from: 10, to: 14, reach: {joint: right_hand, position: clerk.right_hand, within: 2.8}}
      - {from: 14, path: {points: [[-2.5, -1]]}}
  - name: clerk
    start: {position: [3, -1.5], facing: 170}
    goals:
      - {to: 6, look_at: porter}
      - {from: 3, to: 8, path: {points: [[1.3, -0.2]]}}
      - {from: 6, to: 10, look_at: crate}
      - {from: 10, look_at: porter}
      - {from: 10, to: 14, reach: {joint: right_hand, position: porter.right_hand, within: 2.8}}
      - {from: 14, sit: chair}
