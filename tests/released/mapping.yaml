up: y
unit: cm
joints: {head: Head, left_ankle: LeftFoot, right_ankle: RightFoot}
