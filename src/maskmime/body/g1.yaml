# The Unitree G1 with 29 hinges. Ranges, torque limits, masses and feet are the model's own.
format_version: 1
name: g1
menagerie: unitree_g1
parts:
  torso:
    spine1: {link: waist_yaw_link, offset: [0, 0, 0.044]}
    spine2: {link: torso_link, offset: [0, 0, 0.07]}
    spine3: {link: torso_link, offset: [0, 0, 0.14]}
    head: {link: torso_link, offset: [0.01, 0, 0.38]}
  left_leg:
    hip: {link: left_hip_yaw_link, offset: [-0.025, 0, 0.124]}
    knee: left_knee_link
    ankle: left_ankle_roll_link
  right_leg:
    hip: {link: right_hip_yaw_link, offset: [-0.025, 0, 0.124]}
    knee: right_knee_link
    ankle: right_ankle_roll_link
  left_arm:
    shoulder: {link: left_shoulder_yaw_link, offset: [0, -0.006, 0.103]}
    elbow: left_elbow_link
    wrist: {link: left_wrist_yaw_link, offset: [-0.046, 0, 0]}
    hand: {link: left_wrist_yaw_link, offset: [0.09, 0, 0]}
  right_arm:
    shoulder: {link: right_shoulder_yaw_link, offset: [0, 0.006, 0.103]}
    elbow: right_elbow_link
    wrist: {link: right_wrist_yaw_link, offset: [-0.046, 0, 0]}
    hand: {link: right_wrist_yaw_link, offset: [0.09, 0, 0]}
t_pose: {left_shoulder_roll: 90, right_shoulder_roll: -90, elbow: 90}
standing:
  {hip_pitch: -11, knee: 23, ankle_pitch: -12, shoulder_pitch: 8, left_shoulder_roll: 13, right_shoulder_roll: -13, elbow: 62}
gains:
  hip: {kp: 200, kd: 10}
  knee: {kp: 240, kd: 12}
  ankle: {kp: 100, kd: 5}
  ankle_roll: {kp: 60, kd: 3}
  waist: {kp: 240, kd: 12}
  shoulder: {kp: 80, kd: 4}
  elbow: {kp: 60, kd: 3}
  wrist: {kp: 20, kd: 1}
