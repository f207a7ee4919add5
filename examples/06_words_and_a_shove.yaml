# Text alone, text over steering, and a push hard enough to floor the character, who gets up and goes on.
seconds: 22
pushes:
  - {at: 11, force: [-1200, 1200, 0], seconds: 0.4}
goals:
  - {from: 0, to: 3, text: take a bow}
  - {from: 3, to: 22, steer: {direction: 0, speed: 0.8}}
  - {from: 3, to: 9, text: walk like a zombie}
  - {from: 18, to: 22, text: wave with the left hand}
