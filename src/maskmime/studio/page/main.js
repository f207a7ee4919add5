// The page's entry: the header, the transport, the prompt, notices and the keyboard.
import { connect, send, state, watch } from "./connection.js";
import { $, all, dismiss, notify, seconds } from "./dom.js";
import "./files.js";
import "./inspector.js";
import "./panel.js";
import { steerByKey } from "./steering.js";
import "./timeline.js";
import { setPlacing } from "./viewport.js";

const stepBy = (frames) => send("step", { frames });
const KEYS = {
  " ": () => send("toggle"),
  Escape: () => setPlacing(null) || send(state.selection || state.handles.help ? "deselect" : "stop"),
  Delete: () => send("delete"),
  Backspace: () => send("delete"),
  Home: () => send("scrub", { frame: 0 }),
  End: () => send("scrub", { frame: state.clock.frames }),
  ",": () => stepBy(-1),
  ".": () => stepBy(1),
  i: () => send("mark_in"),
  o: () => send("mark_out"),
  k: () => send("pose"),
  "/": () => $("#prompt").focus(),
};

function keyDown(event) {
  const { target } = event;
  const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
  if ($("dialog[open]") || key === "Enter" || key === "Tab") return;
  // viser has keys of its own, which would fly the camera away.
  event.stopPropagation();
  const typing = target.matches("input:not([type]), textarea");
  if (typing && key === "Escape") target.blur();
  // In an empty field there is no typing to undo.
  if ((event.ctrlKey || event.metaKey) && (key === "z" || key === "y") && !(typing && target.value)) {
    event.preventDefault();
    return send(key === "y" || event.shiftKey ? "redo" : "undo");
  }
  if ((typing && (key !== "Escape" || target.value)) || event.ctrlKey || event.metaKey || event.altKey) return;
  const native = target.matches("[type=range], select") ? /^(Arrow|Home|End)/ : /^ $/;
  if (target.matches("button:focus-visible, input:focus-visible, select:focus-visible") && native.test(key)) return;
  if (steerByKey(event)) return event.preventDefault();
  if (!(key in KEYS)) return;
  event.preventDefault();
  if (!event.repeat || ",.".includes(key)) KEYS[key]();
}

window.addEventListener("keydown", keyDown, { capture: true });
window.addEventListener("keyup", steerByKey, { capture: true });
// Whatever is clicked gives the keys back, so that a later Enter or Space does not press it again.
window.addEventListener("click", ({ target, detail }) => detail && target.closest("button, [type=checkbox], [type=range], .bar")?.blur());
window.addEventListener("change", ({ target }) => target.matches("select:hover") && target.blur());
window.addEventListener("pointerdown", ({ target }) => target.closest("#root, #stage, #timeline") && document.activeElement.blur(), { capture: true });
window.addEventListener("pointerover", ({ target }) => ($("#hint").textContent = target.closest("[data-hint]")?.dataset.hint ?? ""));

document.title = "maskmime studio";
for (const control of all("[data-do]")) control.onclick = () => send(control.dataset.do);
$("#say").onsubmit = (event) => {
  event.preventDefault();
  send("say", { text: $("#prompt").value });
  $("#prompt").value = "";
  $("#prompt").blur();
};

watch("clock", ({ clock }) => {
  $("#time").textContent = `${seconds(clock.frame)} / ${seconds(clock.frames)} s`;
  $("#mode").textContent = $("#mode").dataset.mode = clock.mode;
  const name = clock.playing ? "Pause" : "Play";
  if ($("#play").ariaLabel === name) return;
  $("#play").ariaLabel = name;
  $("#play use").setAttribute("href", `#i-${name.toLowerCase()}`);
});

watch("scene", ({ scene }) => {
  for (const [way, keys] of [["undo", "Ctrl+Z"], ["redo", "Ctrl+Shift+Z"]]) {
    $(`#${way}`).disabled = !scene[way];
    $(`#${way}`).dataset.hint = scene[way] ? `${$(`#${way}`).ariaLabel}: ${scene[way]} (${keys})` : "";
  }
});

watch("saved", ({ saved }) => ($("#saved").textContent = saved));
watch("busy", ({ busy }) => (busy ? notify({ id: "busy", text: busy, lasting: true }) : dismiss("busy")));
watch("notice", ({ notice: { text, bad, undo, prompt } }) => {
  notify({ text, bad, action: undo ? { label: "Undo it", run: () => send("undo") } : undefined });
  // A sentence that was refused comes back, to be corrected.
  if (prompt) $("#prompt").value ||= prompt;
});
connect();
