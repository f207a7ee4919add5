# Each name under maskmime has its parameters: "=" marks one with a default, and "!" one that is given by keyword.
names:
  Adapt: parts text=! clip=!
  Adapt.clip: ''
  Adapt.text: ''
  Character: position=! facing=! terrain=! objects=! seed=! weights=! record=! body=!
  Character.body_names: ''
  Character.body_pos: ''
  Character.body_quat: ''
  Character.fallen: ''
  Character.step: '*goals push=!'
  Character.take: ''
  Character.time: ''
  Crowd: positions facings=! seeds=! terrain=! objects=! weights=! record=! body=!
  Crowd.body_names: ''
  Crowd.body_pos: ''
  Crowd.body_quat: ''
  Crowd.diverged: ''
  Crowd.fallen: ''
  Crowd.step: goals= pushes=!
  Crowd.take: index
  Crowd.time: ''
  GoalResult: goal measure error unit met
  InputError: ''
  LiveScene: scene= weights=! body=!
  LiveScene.body_names: ''
  LiveScene.body_pos: ''
  LiveScene.direct: name goal
  LiveScene.push: force seconds=
  LiveScene.qpos: ''
  LiveScene.recording: ''
  LiveScene.scene: seconds=
  LiveScene.step: ''
  LiveScene.stop_recording: ''
  LiveScene.time: ''
  PromptWarning: ''
  Report: goals fell_at prompts= notes=
  Report.notes: ''
  Report.prompts: ''
  Sit: name lie=!
  Sit.lie: ''
  Steer: direction=! speed=! facing=!
  Steer.direction: ''
  Steer.facing: ''
  Steer.speed: ''
  Take: ''
  Take.assumed: ''
  Take.body_names: ''
  Take.body_pos: ''
  Take.body_quat: ''
  Take.ctrl: ''
  Take.fps: ''
  Take.mjcf: ''
  Take.push: ''
  Take.qpos: ''
  Take.qvel: ''
  Take.ref_body_pos: ''
  Take.save: path fps=! keep_skeleton=!
  Target: joint position= rotation=! within=!
  Target.position: ''
  Target.rotation: ''
  Target.within: ''
  Text: prompt
  UnstableSimulationError: ''
  animate: scene seed=! weights=! body=!
  convert: source output fps=! keep_skeleton=! mapping=! body=!
  track: clip joints=! model=! terrain=! mapping=! weights=! body=!
  body.CONTROL_HZ: ''
  body.PHYSICS_HZ: ''
  body.Body: ''
  body.Body.ancestry: ''
  body.Body.clear_of: qpos ground
  body.Body.drive_axes: ''
  body.Body.drive_links: ''
  body.Body.drive_names: ''
  body.Body.fingerprint: ''
  body.Body.hinge_links: ''
  body.Body.indices: '*names'
  body.Body.is_robot: ''
  body.Body.kinematics: qpos
  body.Body.linkage: ''
  body.Body.local_poses: qpos
  body.Body.local_rotations: qpos
  body.Body.mask_of: name
  body.Body.mass_centres: ''
  body.Body.masses: ''
  body.Body.max_torque: ''
  body.Body.mirror_map: ''
  body.Body.mirrored: qpos
  body.Body.names: ''
  body.Body.nv: ''
  body.Body.offsets: ''
  body.Body.parents: ''
  body.Body.placed: qpos turn shift
  body.Body.positions_from: root_position rotations
  body.Body.qpos_from: root_position rotations
  body.Body.quat_address: ''
  body.Body.radii: ''
  body.Body.scale: ''
  body.Body.sole_points: qpos
  body.Body.spin_address: ''
  body.Body.stiffness: ''
  body.Body.t_pose: ''
  body.Body.velocities: qpos
  body.BodySource: ''
  body.Robot: ''
  body.humanoid: ''
  body.load_body: source
  world.EMPTY: ''
  world.Backend: ''
  world.Simulator: mjcf count threads=!
  world.Simulator.push: ''
  world.Simulator.step: ctrl ids=
  world.Simulator.vary: mass friction gains=
  world.World: terrain= seats=
  world.World.mjcf: body
  world.World.seats: ''
  world.World.terrain: ''
  world.make_simulator: mjcf count backend= threads=!
  world.scene_mjcf: body terrain= seats=
  control.generator.Generator: weights body=
  control.generator.Generator.stream: prompt parts seed
  control.generator.Stream: ''
  control.generator.Stream.begin: qpos
  control.generator.Stream.frames: first count
  control.generator.ARM_BEHAVIOURS: ''
  control.generator.BODY_BEHAVIOURS: ''
  evaluation.gestures.shows: body behaviour qpos parts settling=!
  cli.main: arguments=
  studio.app: ''
flags:
  demo: --fps --output --seed
  animate: --body --fps --output --seconds --seed --text --weights
  track: --body --facing --first-frame --floor --fps --joints --keep-skeleton --mapping --model --no-keep-skeleton
    --output --quaternion --rest --skeleton --source-fps --terrain --unit --up --weights
  convert: --body --facing --first-frame --floor --fps --keep-skeleton --mapping --no-keep-skeleton --output --quaternion
    --rest --skeleton --source-fps --unit --up
  studio: --body --browser --host --no-browser --port --weights
  import: --body --facing --first-frame --floor --fps --index --mapping --output --quaternion --rest --skeleton
    --source-fps --unit --up
  eval: --arm-minutes --arms --body --device --episodes --json --kinds --only --split --weights
  train all: --body --device --from --index --kinds --minutes --output --preset --seed
  train tracker: --anchor --batch --body --device --from --horizon --kinds --layers --learner --minutes --model.actors
    --model.batch --model.characters --model.horizon --model.noise --model.rate --model.replay-frames --model.steps
    --model.warm-up-steps --model.width --output --physics --ppo.batch --ppo.characters --ppo.discount --ppo.epochs
    --ppo.log-std --ppo.rate --ppo.steps --ppo.trace --preset --rate --seed --width
  train controller: --anchor --batch --body --compile --device --distilling-batch --distilling-rate --distilling-share
    --encoder-depth --from --history --horizon --kinds --kl-weights --layers --masks --minutes --model.actors --model.batch
    --model.characters --model.horizon --model.noise --model.rate --model.replay-frames --model.steps --model.warm-up-steps
    --model.width --no-compile --no-history --no-residual --no-vae --output --physics --preset --prior-width --rate
    --residual --seed --vae --width
  train prior: --anchor --batch --body --compile --device --distilling-batch --distilling-rate --distilling-share
    --encoder-depth --from --hidden-share --history --horizon --invariance --kinds --kl-weights --layers --masks
    --minutes --model.actors --model.batch --model.characters --model.horizon --model.noise --model.rate --model.replay-frames
    --model.steps --model.warm-up-steps --model.width --no-compile --no-history --no-residual --no-vae --output
    --physics --prior-width --rate --realism --residual --seed --vae --width
  train adapter: --batch --body --device --from --horizon --kinds --minutes --model.actors --model.batch --model.characters
    --model.horizon --model.noise --model.rate --model.replay-frames --model.steps --model.warm-up-steps --model.width
    --no-scratch --output --physics --rate --realism --scratch --seed
  train text: --output --rate --seed --updates --width --wordings
  train generator: --arm-examples --arm-width --batch --body-examples --body-width --from --kinds --minutes --output
    --rate --seed
graphs:
  adapter.onnx: qpos qvel ref_qpos ref_qvel ground base_ctrl parts
  controller.onnx: qpos qvel past_pos goal_pos goal_quat goal_mask goal_facing goal_time noise ground seat text
    text_time parts
  g1/adapter.onnx: qpos qvel ref_qpos ref_qvel base_ctrl parts
  g1/controller.onnx: qpos qvel past_pos goal_pos goal_quat goal_mask goal_facing goal_time noise parts
  g1/tracker.onnx: qpos qvel ref_qpos ref_qvel
  generator.onnx: qpos arms whole noise
  tracker.onnx: qpos qvel ref_qpos ref_qvel ground
protocols: tracker full vr pelvis head hands feet in-betweening tracker-terrain full-terrain vr-terrain tracker-floor
  full-floor tracker-acrobatic full-acrobatic tracker-noisy full-noisy steering steering-free-facing steering-terrain
  path path-low path-terrain reach reach-terrain sit sit-rough sit-and-leave lie lie-and-leave text get-up knock-down
  walk-off idle adapt-text adapt-controller adapt-clips adapt-switching adapt-behaviours entropy entropy-masked
