# One walk, in which the arms are given other things to do: first one, then each its own, then both.
seconds: 13
goals:
  - {steer: {direction: 0, speed: 1.1}}
  - {from: 1, to: 8, adapt: {parts: [right_arm], text: wave}}
  - {from: 4, to: 8, adapt: {parts: [left_arm], text: hand on hip}}
  - {from: 8, to: 11, adapt: {parts: [arms], text: hold out}}
