// What lies over viser's picture: clicks into the world, handles to drag, and the bones of users' characters.
// All points are in the frame of the node "/world", which is the simulation's.
import { send, state, watch } from "./connection.js";
import { $, drag, make } from "./dom.js";

const viewer = () => window.__viserMutable;
const world = () => viewer()?.nodeRefFromName["/world"];
const vector = (...values) => viewer().camera.position.clone().set(...values);
const eye = () => world().worldToLocal(viewer().camera.position.clone());
const SVG = "http://www.w3.org/2000/svg";
const lines = $("#handles").appendChild(document.createElementNS(SVG, "svg"));
const dots = new Map();
let held = null;
let placing = null;

/** The unit direction through a point of the picture, given from -1 to 1. */
const through = (x, y) => world().worldToLocal(vector(x, y, 0.5).unproject(viewer().camera)).sub(eye()).normalize();

function rayOf(x, y) {
  const box = $("#stage").getBoundingClientRect();
  return through((2 * (x - box.left)) / box.width - 1, 1 - (2 * (y - box.top)) / box.height);
}

/** In pixels of the stage, or null if it is behind the camera. */
export function project(point) {
  const { x, y, z } = world().localToWorld(vector(...point)).project(viewer().camera);
  return z > 1 ? null : [((x + 1) / 2) * $("#stage").clientWidth, ((1 - y) / 2) * $("#stage").clientHeight];
}

/** The way that the camera looks along the ground, in radians. */
export function cameraHeading() {
  const ahead = world() ? through(0, 0) : { x: 1, y: 0 };
  return Math.atan2(ahead.y, ahead.x);
}

const HELP = $("#help").textContent;
function drawHelp() {
  const asking = placing ? `Click where the ${placing} goes. Escape cancels.` : state.handles?.help;
  $("#help").textContent = asking || HELP;
  $("#help").classList.toggle("asking", Boolean(asking));
}

/** The next click puts an object of this kind, or a "character". Returns what was being placed. */
export function setPlacing(kind) {
  const before = placing;
  placing = kind;
  document.body.classList.toggle("placing", Boolean(kind));
  drawHelp();
  return before;
}

function click(down) {
  if (down.button || !world()) return;
  drag(down, () => {}, (event, moved) => {
    if (moved || event.type !== "pointerup") return;
    const ray = { origin: eye().toArray(), direction: rayOf(event.clientX, event.clientY).toArray() };
    const kind = setPlacing(null);
    send(kind ? "place" : "click", kind ? { kind, ...ray } : ray);
  });
}

/** A handle slides along the ground if it is `flat`, and otherwise across the picture. */
function grab(down, id) {
  const handle = state.handles.points.find((point) => point.id === id);
  const normal = handle.flat ? vector(0, 0, 1) : through(0, 0);
  const hit = (event) => {
    const ray = rayOf(event.clientX, event.clientY);
    const along = vector(...handle.at).sub(eye()).dot(normal) / ray.dot(normal);
    return eye().addScaledVector(ray, along > 0 ? Math.min(along, 60) : 60);
  };
  const offset = vector(...handle.at).sub(hit(down));
  const move = (event, done = false) => {
    held = done ? null : { id, at: hit(event).add(offset).toArray() };
    send("drag", { handle: id, at: hit(event).add(offset).toArray(), done });
  };
  drag(down, move, (event, moved) => moved && move(event, true));
}

function drawHandles() {
  const points = world() ? state.handles.points : [];
  const pixels = new Map(points.map(({ id, at }) => [id, project(held?.id === id ? held.at : at)]));
  for (const [id, dot] of dots) if (!pixels.get(id)) dot.remove(), dots.delete(id);
  const segments = [];
  for (const { id, label, set, pivot } of points.filter(({ id }) => pixels.get(id))) {
    if (!dots.has(id)) {
      const properties = { ariaLabel: label, dataset: { hint: label }, onpointerdown: (down) => grab(down, id) };
      dots.set(id, $("#handles").appendChild(make("div", properties)));
    }
    dots.get(id).className = `handle${set ? " set" : ""}${pivot ? " turn" : ""}`;
    dots.get(id).style.translate = pixels.get(id).map((value) => `${value}px`).join(" ");
    if (pixels.get(pivot)) segments.push(`M${pixels.get(pivot)}L${pixels.get(id)}`);
  }
  const path = document.createElementNS(SVG, "path");
  path.setAttribute("d", segments.join(""));
  lines.replaceChildren(path);
}

/** Each glTF node carries its index in "extras", which three.js keeps as `userData`. Returns whether all have loaded. */
function poseBones() {
  return Object.entries(state.bones).map(([name, bones]) => {
    let found = false;
    viewer()?.nodeRefFromName[name]?.traverse((node) => {
      node.frustumCulled = false;
      const values = bones[node.userData.maskmime];
      if (!values) return;
      found = true;
      node.quaternion.fromArray(values).normalize();
      if (values.length > 4) node.position.fromArray(values, 4);
    });
    viewer()?.requestRender();
    return found;
  }).every(Boolean);
}

let posed = true;
function everyFrame() {
  if (state.handles?.points.length || dots.size) drawHandles();
  posed ||= poseBones();
  requestAnimationFrame(everyFrame);
}

$("#root").addEventListener("pointerdown", (down) => down.target.matches("canvas") && click(down), { capture: true });
watch("bones", () => (posed = poseBones()));
watch("handles", drawHelp);
everyFrame();
