<mujoco model="stick">
  <default>
    <geom type="capsule" density="900" rgba="0.8 0.8 0.8 1"/>
    <joint armature="0.02" actuatorfrcrange="-100 100"/>
  </default>
  <worldbody>
    <body name="base" pos="0 0 0.8">
      <freejoint/>
      <geom fromto="0 -0.05 0 0 0.05 0" size="0.07"/>
      <body name="left_thigh" pos="0 0.09 -0.07">
        <joint name="left_hip_pitch" axis="0 1 0" range="-120 45"/>
        <joint name="left_hip_roll" axis="1 0 0" range="-35 35"/>
        <joint name="left_hip_yaw" axis="0 0 1" range="-45 45"/>
        <geom fromto="0 0 -0.03 0 0 -0.3" size="0.045"/>
        <body name="left_shin" pos="0 0 -0.33">
          <joint name="left_knee" axis="0 1 0" range="0 140"/>
          <geom fromto="0 0 0 0 0 -0.29" size="0.035"/>
          <body name="left_foot" pos="0 0 -0.33">
            <joint name="left_ankle_pitch" axis="0 1 0" range="-50 40"/>
            <joint name="left_ankle_roll" axis="1 0 0" range="-25 25"/>
            <geom type="box" pos="0.04 0 -0.03" size="0.1 0.04 0.02"/>
          </body>
        </body>
      </body>
      <body name="right_thigh" pos="0 -0.09 -0.07">
        <joint name="right_hip_pitch" axis="0 1 0" range="-120 45"/>
        <joint name="right_hip_roll" axis="1 0 0" range="-35 35"/>
        <joint name="right_hip_yaw" axis="0 0 1" range="-45 45"/>
        <geom fromto="0 0 -0.03 0 0 -0.3" size="0.045"/>
        <body name="right_shin" pos="0 0 -0.33">
          <joint name="right_knee" axis="0 1 0" range="0 140"/>
          <geom fromto="0 0 0 0 0 -0.29" size="0.035"/>
          <body name="right_foot" pos="0 0 -0.33">
            <joint name="right_ankle_pitch" axis="0 1 0" range="-50 40"/>
            <joint name="right_ankle_roll" axis="1 0 0" range="-25 25"/>
            <geom type="box" pos="0.04 0 -0.03" size="0.1 0.04 0.02"/>
          </body>
        </body>
      </body>
      <body name="trunk" pos="0 0 0.08">
        <joint name="waist_yaw" axis="0 0 1" range="-60 60"/>
        <joint name="waist_pitch" axis="0 1 0" range="-20 45"/>
        <geom fromto="0 0 0.08 0 0 0.22" size="0.1"/>
        <geom type="sphere" pos="0 0 0.42" size="0.08"/>
        <body name="left_upper_arm" pos="0 0.18 0.28">
          <joint name="left_shoulder_pitch" axis="0 1 0" range="-180 90"/>
          <joint name="left_shoulder_roll" axis="1 0 0" range="-20 170"/>
          <joint name="left_shoulder_yaw" axis="0 0 1" range="-120 120"/>
          <geom fromto="0 0 0 0 0 -0.2" size="0.03"/>
          <body name="left_forearm" pos="0 0 -0.22">
            <joint name="left_elbow" axis="0 -1 0" range="0 150"/>
            <geom fromto="0 0 0 0 0 -0.25" size="0.025"/>
          </body>
        </body>
        <body name="right_upper_arm" pos="0 -0.18 0.28">
          <joint name="right_shoulder_pitch" axis="0 1 0" range="-180 90"/>
          <joint name="right_shoulder_roll" axis="-1 0 0" range="-20 170"/>
          <joint name="right_shoulder_yaw" axis="0 0 1" range="-120 120"/>
          <geom fromto="0 0 0 0 0 -0.2" size="0.03"/>
          <body name="right_forearm" pos="0 0 -0.22">
            <joint name="right_elbow" axis="0 -1 0" range="0 150"/>
            <geom fromto="0 0 0 0 0 -0.25" size="0.025"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
