// Steering by the stick and by keys that are held, both relative to the camera; and by sliders, which are not.
import { send, state, watch } from "./connection.js";
import { $, drag } from "./dom.js";
import { cameraHeading } from "./viewport.js";

const WALK = 1.2;
const RUN = 2.7;
const KEYS = {
  KeyW: [0, 1], ArrowUp: [0, 1], KeyS: [0, -1], ArrowDown: [0, -1],
  KeyA: [-1, 0], ArrowLeft: [-1, 0], KeyD: [1, 0], ArrowRight: [1, 0],
};
const pressed = new Set();
let sent = { direction: 0, speed: 0 };

/** x is to the right and y into the picture. */
function steer(x, y, wanted) {
  const speed = Math.round(10 * Math.min(wanted, state.setup.topSpeed)) / 10;
  const degrees = ((cameraHeading() - Math.atan2(x, y)) * 180) / Math.PI;
  const direction = speed ? ((3 * Math.round(degrees / 3) + 540) % 360) - 180 : 0;
  const shown = (Math.sqrt(speed / RUN) * 90) / (Math.hypot(x, y) || 1);
  $("#stick div").style.translate = `${x * shown}% ${-y * shown}%`;
  if (speed !== sent.speed || direction !== sent.direction) send("steer", { ...(sent = { direction, speed }), held: true });
}

function tilt(event) {
  const box = $("#stick").getBoundingClientRect();
  const x = (2 * (event.clientX - box.left)) / box.width - 1;
  const y = 1 - (2 * (event.clientY - box.top)) / box.height;
  const far = Math.hypot(x, y);
  steer(x, y, far < 0.12 ? 0 : Math.min(RUN, 0.3 + 1.1 * far));
}

/** Takes a key's going down or up. Returns whether it was one of steering's. */
export function steerByKey(event) {
  if (event.code in KEYS) event.type === "keydown" ? pressed.add(event.code) : pressed.delete(event.code);
  else if (event.key !== "Shift" || !pressed.size) return false;
  const [x, y] = [0, 1].map((axis) => [...pressed].reduce((sum, code) => sum + KEYS[code][axis], 0));
  steer(x, y, x || y ? (event.shiftKey ? RUN : WALK) : 0);
  return true;
}

export function showSlider(slider) {
  slider.nextElementSibling.textContent = slider.value + slider.dataset.unit;
}

function slide({ target }) {
  if (target === $("#direction") && !$("#speed").valueAsNumber) $("#speed").value = WALK;
  showSlider($("#speed"));
  send("steer", { direction: $("#direction").valueAsNumber, speed: $("#speed").valueAsNumber, held: false });
}

$("#stick").onpointerdown = (down) => (tilt(down), drag(down, tilt, () => steer(0, 0, 0)));
$("#speed").oninput = $("#direction").oninput = slide;
window.addEventListener("blur", () => pressed.size && (pressed.clear(), steer(0, 0, 0)));
watch("given", ({ given }) => {
  if (!given.includes("steer") && !$("#speed").matches(":active")) $("#speed").value = 0;
  showSlider($("#speed"));
});
