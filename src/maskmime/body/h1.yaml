# The Unitree H1 with 19 hinges. Ranges, torque limits, masses and feet are the model's own.
format_version: 1
name: h1
menagerie: unitree_h1
parts:
  torso:
    spine3: {link: torso_link, offset: [0, 0, 0.27]}
    head: {link: torso_link, offset: [0.03, 0, 0.6]}
  left_leg: {hip: left_hip_pitch_link, knee: left_knee_link, ankle: left_ankle_link}
  right_leg: {hip: right_hip_pitch_link, knee: right_knee_link, ankle: right_ankle_link}
  left_arm:
    shoulder: {link: left_shoulder_yaw_link, offset: [0, 0, 0.134]}
    elbow: left_elbow_link
    hand: {link: left_elbow_link, offset: [0.28, 0, -0.015]}
  right_arm:
    shoulder: {link: right_shoulder_yaw_link, offset: [0, 0, 0.134]}
    elbow: right_elbow_link
    hand: {link: right_elbow_link, offset: [0.28, 0, -0.015]}
t_pose: {left_shoulder_roll: 90, right_shoulder_roll: -90, elbow: 90}
standing: {hip_pitch: -14, knee: 28, ankle: -14, left_shoulder_roll: 8, right_shoulder_roll: -8, elbow: 62}
gains:
  hip: {kp: 400, kd: 20}
  knee: {kp: 500, kd: 25}
  ankle: {kp: 120, kd: 6}
  torso: {kp: 400, kd: 20}
  shoulder: {kp: 120, kd: 6}
  elbow: {kp: 80, kd: 4}
