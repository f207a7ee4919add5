// Draws the floor's grid and the body's shapes on a 2D canvas, from a camera that follows the pelvis and looks along +Y.
const PITCH = 0.3;
const DISTANCE = 4.5;

export function draw(canvas, { mujoco, model, data }) {
  const [width, height] = ([canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight]);
  const context = canvas.getContext("2d");
  const [atX, atY] = data.qpos;
  context.lineCap = "round";

  function project([x, y, z]) {
    const depth = DISTANCE + (y - atY) * Math.cos(PITCH) - (z - 0.9) * Math.sin(PITCH);
    const up = (y - atY) * Math.sin(PITCH) + (z - 0.9) * Math.cos(PITCH);
    const scale = (1.3 * height) / depth;
    return { x: width / 2 + (x - atX) * scale, y: height / 2 - up * scale, scale };
  }

  function line(from, to, thickness, colour) {
    Object.assign(context, { lineWidth: thickness, strokeStyle: colour });
    context.beginPath();
    context.moveTo(from.x, from.y);
    context.lineTo(to.x + 0.01, to.y);
    context.stroke();
  }

  const [left, near] = [Math.round(atX) - 12, Math.round(atY) - 3];
  for (let i = 0; i <= 24; i++) {
    line(project([left + i, near, 0]), project([left + i, near + 24, 0]), 1, "#b9c2ce");
    line(project([left, near + i, 0]), project([left + 24, near + i, 0]), 1, "#b9c2ce");
  }

  const { mjGEOM_CAPSULE, mjGEOM_BOX } = mujoco.mjtGeom;
  const shapes = [];
  for (let geom = 0; geom < model.ngeom; geom++) {
    if (!model.geom_bodyid[geom]) continue;
    const [first, second] = model.geom_size.subarray(3 * geom);
    const type = model.geom_type[geom];
    // Each is drawn as a capsule: its axis, its half length and its radius.
    const [axis, half, radius] =
      type === mjGEOM_CAPSULE.value ? [2, second, first] : type === mjGEOM_BOX.value ? [0, 0.7 * first, 0.7 * second] : [0, 0, first];
    const end = (sign) => [0, 1, 2].map((i) => data.geom_xpos[3 * geom + i] + sign * half * data.geom_xmat[9 * geom + 3 * i + axis]);
    shapes.push({ from: project(end(-1)), to: project(end(1)), radius });
  }
  for (const { from, to, radius } of shapes.sort((a, b) => a.from.scale + a.to.scale - b.from.scale - b.to.scale)) {
    line(from, to, 2 * radius * from.scale + 2, "#6b4423");
    line(from, to, 2 * radius * from.scale, "#d9975b");
  }
}
