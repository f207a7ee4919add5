name: stick
mjcf: body.xml
parts:
  torso:
    spine3: {link: trunk, offset: [0, 0, 0.18]}
    head: {link: trunk, offset: [0, 0, 0.4]}
  left_leg: {hip: left_thigh, knee: left_shin, ankle: left_foot}
  right_leg: {hip: right_thigh, knee: right_shin, ankle: right_foot}
  left_arm: {shoulder: left_upper_arm, elbow: left_forearm, hand: {link: left_forearm, offset: [0, 0, -0.25]}}
  right_arm: {shoulder: right_upper_arm, elbow: right_forearm, hand: {link: right_forearm, offset: [0, 0, -0.25]}}
t_pose: {shoulder_roll: 90}
standing: {hip_pitch: -10, knee: 20, ankle_pitch: -10, shoulder_roll: 8, elbow: 20}
gains:
  hip: {kp: 200, kd: 10}
  knee: {kp: 240, kd: 12}
  ankle: {kp: 100, kd: 5, torque: 50}
  waist: {kp: 240, kd: 12}
  shoulder: {kp: 60, kd: 3, torque: 25}
  elbow: {kp: 40, kd: 2, torque: 25}
