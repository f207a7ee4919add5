# Walk a winding path, turn round and come back, stop, and reach high and then low.
seconds: 20
goals:
  - {from: 0.3, to: 1.5, steer: {speed: 0.7}}
  - from: 1.5
    to: 7.5
    path: {points: [[0.7, 0], [1.5, 0], [2.5, 0.3], [3.3, 1.1], [4.1, 1.9], [5.1, 2.2], [7, 2.2]]}
  - {from: 7.5, to: 11.5, steer: {direction: -120, speed: 1.2}}
  - {from: 12.5, to: 15.5, reach: {joint: right_hand, position: [4.2, -2.1, 1.6]}}
  - {from: 15.5, to: 18.5, reach: {joint: left_hand, position: [4.8, -2.4, 0.55]}}
