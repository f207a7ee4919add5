// One simulated character, from a folder that `maskmime export` wrote. docs/engines.md explains the graph.
import loadMujoco from "@mujoco/mujoco";
import * as ort from "onnxruntime-web";

ort.env.wasm.numThreads = 1;

async function read(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} is missing; run "maskmime export -o export" in this folder`);
  return response;
}

const readManifest = async (folder) => (await read(`${folder}/manifest.json`)).json();
const openGraph = async (url) => ort.InferenceSession.create(await (await read(url)).arrayBuffer());
const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** For each graph, the largest difference between this runtime's outputs and the test vectors'. */
export async function checkVectors(folder) {
  const differences = {};
  for (const [name, graph] of Object.entries((await readManifest(folder)).graphs)) {
    const { inputs, outputs } = await (await read(`${folder}/${graph.vectors}`)).json();
    const session = await openGraph(`${folder}/${graph.file}`);
    const actual = await session.run(mapValues(inputs, ({ shape, data }) => new ort.Tensor("float32", data, shape)));
    const gaps = Object.entries(outputs).flatMap(([key, { data }]) => data.map((value, i) => value - actual[key].data[i]));
    differences[name] = Math.max(...gaps.map(Math.abs));
    await session.release();
  }
  return differences;
}

export async function loadCharacter(folder) {
  const manifest = await readManifest(folder);
  const mujoco = await loadMujoco();
  const model = mujoco.MjModel.from_xml_string(await (await read(`${folder}/${manifest.mjcf}`)).text());
  const data = new mujoco.MjData(model);
  data.qpos.set(manifest.standing_qpos);
  mujoco.mj_forward(model, data);

  const { file, inputs: shapes } = manifest.graphs.steering;
  const session = await openGraph(`${folder}/${file}`);
  const zeros = (shape) => new Float32Array(shape.reduce((size, length) => size * length));
  const inputs = mapValues(shapes, (shape) => new ort.Tensor("float32", zeros(shape), [1, ...shape]));

  /** One control step. The velocity is [x, y] in m/s, and the facing is in radians from +X. */
  async function step(velocity, facing) {
    inputs.qpos.data.set(data.qpos);
    inputs.qvel.data.set(data.qvel);
    inputs.velocity.data.set(velocity);
    inputs.facing.data[0] = facing;
    const { ctrl, next_memory } = await session.run(inputs);
    inputs.memory = next_memory;
    data.ctrl.set(ctrl.data);
    for (let i = 0; i < manifest.physics_hz / manifest.control_hz; i++) mujoco.mj_step(model, data);
  }

  return { mujoco, model, data, step, stepSeconds: 1 / manifest.control_hz };
}
