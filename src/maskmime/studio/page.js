// What viser's controls lack: a stick, keys that are held, and a check of a file's size before it is sent.
// `settings` is given by the server. This runs again whenever the page reconnects.
window.maskmimeStop?.abort();
const { signal } = (window.maskmimeStop = new AbortController());
const send = (message) => window.__viserMutable?.sendMessage(message);
const listen = (target, type, handler) => target.addEventListener(type, handler, { signal, capture: true });

function element(parent, style, text = "") {
  const made = parent.appendChild(document.createElement("div"));
  made.style.cssText = style;
  made.textContent = text;
  return made;
}

document.title = "maskmime studio";
const corner = element(
  document.body,
  "position:fixed;left:28px;bottom:24px;z-index:5;display:flex;align-items:end;gap:18px;pointer-events:none;" +
    "font:13px/1.55 Inter,Helvetica,Arial,sans-serif;color:#39434f;white-space:pre;user-select:none",
);
signal.addEventListener("abort", () => corner.remove());
const RADIUS = 52;
const pad = element(
  corner,
  `width:${2 * RADIUS}px;height:${2 * RADIUS}px;border-radius:50%;background:#fffb;box-shadow:0 1px 8px #0003;` +
    "display:grid;place-items:center;pointer-events:auto;touch-action:none;cursor:grab",
);
pad.id = "stick";
const knob = element(pad, "width:42px;height:42px;border-radius:50%;background:#128cf0;box-shadow:0 1px 4px #0005");
element(corner, "background:#fffb;border-radius:8px;padding:7px 12px", "Steer with the stick, or W A S D. Shift runs.\nClick the ground to walk there.\nDrag to look around.");

// The stick's x is to the right and its y into the screen, in metres a second.
const WALK = 1.2, RUN = 2.7;
const KEYS = {
  KeyW: [0, 1], ArrowUp: [0, 1], KeyS: [0, -1], ArrowDown: [0, -1],
  KeyA: [-1, 0], ArrowLeft: [-1, 0], KeyD: [1, 0], ArrowRight: [1, 0],
};
const held = new Set();
let stick = [0, 0];

function steer(x, y, speed) {
  const size = Math.hypot(x, y) || 1;
  const was = stick;
  stick = [(x / size) * speed, (y / size) * speed];
  const shown = Math.sqrt(speed / RUN) * RADIUS * 0.75;
  knob.style.transform = `translate(${(x / size) * shown}px, ${(-y / size) * shown}px)`;
  if (stick.some((value, axis) => Math.abs(value - was[axis]) > 1e-3)) {
    send({ type: "GuiUpdateMessage", uuid: settings.stick, updates: { value: stick } });
  }
}

function drag(event) {
  if (!pad.hasPointerCapture(event.pointerId)) return;
  const box = pad.getBoundingClientRect();
  const x = (event.clientX - box.left) / RADIUS - 1, y = 1 - (event.clientY - box.top) / RADIUS;
  const far = Math.hypot(x, y);
  steer(x, y, far < 0.12 ? 0 : Math.min(RUN, 0.3 + 1.1 * far));
}
listen(pad, "pointerdown", (event) => (pad.setPointerCapture(event.pointerId), drag(event)));
listen(pad, "pointermove", drag);
listen(pad, "lostpointercapture", () => steer(0, 0, 0));

function key(event) {
  const down = event.type === "keydown";
  const typing = event.target.closest?.("input:not([type=checkbox]), textarea, [role=slider], [role=tab]");
  if (event.code in KEYS) {
    if (down && (event.ctrlKey || event.metaKey || event.altKey)) return;
    if (down && typing && (event.code.startsWith("Arrow") || typing.matches("input, textarea"))) return;
    down ? held.add(event.code) : held.delete(event.code);
    // Otherwise viser would fly the camera away.
    event.stopPropagation();
  } else if (event.key !== "Shift" || !held.size) return;
  const [x, y] = [0, 1].map((axis) => [...held].reduce((sum, code) => sum + KEYS[code][axis], 0));
  steer(x, y, x || y ? (event.shiftKey ? RUN : WALK) : 0);
}
listen(window, "keydown", key);
listen(window, "keyup", key);
window.addEventListener("blur", () => (held.clear(), steer(0, 0, 0)), { signal });

// A click on the picture or the stick gives the keys back to steering.
listen(window, "pointerdown", (event) => {
  if (event.target.closest?.("canvas, #stick")) document.activeElement?.blur();
});

// viser sends at most one message in 50 ms, so Enter could overtake the last letters.
listen(window, "submit", ({ target }) => {
  const uuid = target.querySelector("label")?.htmlFor, value = target.querySelector("input")?.value;
  if (uuid && value !== undefined) send({ type: "GuiUpdateMessage", uuid, updates: { value } });
});

// Only the name and size of a file that is too large are sent, for the server to refuse.
listen(window, "change", (event) => {
  const file = event.target.files?.[0];
  if (!file || file.size <= settings.maxUploadBytes) return;
  event.stopPropagation();
  send({
    type: "FileTransferStartUpload", source_component_uuid: "", transfer_uuid: "",
    filename: file.name, mime_type: "", size_bytes: file.size, part_count: 0,
  });
});
