// The controls beside the picture, and the list of the goals at the playhead.
import { send, state, watch } from "./connection.js";
import { $, FPS, all, button, make, setOptions, setValue } from "./dom.js";
import { showSlider } from "./steering.js";
import { setPlacing } from "./viewport.js";

const PUSHES = { Forward: 0, Back: 180, Left: 90, Right: -90 };
const OWN_TERRAIN = "the scene's";

function showTab(name) {
  for (const section of all("[data-tab]")) section.hidden = section.dataset.tab !== name;
  for (const tab of all("[role=tab]")) tab.ariaSelected = tab.textContent === name;
}

const checkbox = (value, label, properties) => make("label", {}, make("input", { type: "checkbox", value, ...properties }), label);
const chip = (name, onclick, ariaPressed = false) => button(name, onclick, { ariaPressed });
const parts = () => all("#parts input:checked").map((box) => box.value);

$("nav").append(...all("[data-tab]").map(({ dataset }) => button(dataset.tab, () => showTab(dataset.tab), { role: "tab" })));
showTab("Move");
for (const slider of all("[type=range]")) slider.addEventListener("input", () => showSlider(slider));
for (const [name, turn] of Object.entries(PUSHES)) {
  $("#pushes").append(button(name, () => send("push", { turn, newtons: $("#force").valueAsNumber })));
}
$("#sit").onclick = () => send("sit", { kind: $("#seat").value, lie: false });
$("#lie").onclick = () => send("sit", { kind: "sofa", lie: true });
$("#adapt").onsubmit = (event) => {
  event.preventDefault();
  $("#action").blur();
  send("adapt", { parts: parts(), text: $("#action").value });
};
$("#adapt-clip").onclick = () => send("adapt_to_clip", { parts: parts() });
$("#place").onclick = () => setPlacing($("#kind").value);
$("#add-character").onclick = () => setPlacing("character");
$("#terrain").onchange = ({ target }) => target.value !== OWN_TERRAIN && send("set_terrain", { kind: target.value });
$("#seed").onchange = ({ target }) => (target.blur(), send("set_seed", { text: target.value }));
$("#reseed").onclick = () => send("set_seed", { text: `${BigInt(state.scene.seed) + 1n}` });
$("#length").onchange = ({ target }) => (target.blur(), send("set_length", { text: target.value }));
$("#track").onclick = () => send("track", { joints: $("#joint-set").value });

watch("setup", ({ setup }) => {
  for (const [id, names] of Object.entries(setup.options)) setOptions($(`#${id}`), names);
  for (const element of all("[data-needs]")) element.hidden = !setup.abilities[element.dataset.needs];
  $("#seat").value = $("#kind").value = "chair";
  $("#speed").max = setup.topSpeed;
  $("#force").value = setup.force;
  all("[type=range]").forEach(showSlider);
  const hold = ({ target }) => send("hold", { joint: target.value, on: target.checked });
  $("#holds").replaceChildren(...setup.holds.map(([joint, label]) => checkbox(joint, label, { onchange: hold })));
  $("#parts").replaceChildren(...setup.parts.map(([part, label]) => checkbox(part, label, { checked: part === "right_arm" })));
});

watch("setup scene", ({ setup, scene }) => {
  setOptions($("#terrain"), scene.terrain ? setup.terrains : [...setup.terrains, OWN_TERRAIN]);
  $("#terrain").value = scene.terrain ?? OWN_TERRAIN;
  setValue($("#seed"), scene.seed);
  $("#clip").textContent = scene.clip ?? "none";
  $("#objects").replaceChildren(...scene.objects.map((name) => chip(name, () => send("select_object", { name }))));
  $("#characters").replaceChildren(
    ...scene.characters.map(({ name }) => chip(name, () => send("select_character", { name }), name === scene.character)),
  );
});

watch("clock", ({ clock }) => setValue($("#length"), (clock.frames / FPS).toFixed(1)));

watch("setup given", ({ given }) => {
  for (const box of all("#holds input")) box.checked = given.includes(box.value);
});

// A row lasts as long as its goal, so that its button can be pressed while its figure changes.
watch("goals", ({ goals }) => {
  const rows = goals.map(({ id, label, off }) => {
    const end = () => button("×", () => send("end", { bar: id }), { ariaLabel: "End it", dataset: { hint: "End this goal here" } });
    const row = $(`#goal${id}`) ?? make("div", { id: `goal${id}` }, make("span"), make("small"), end());
    row.children[0].textContent = label;
    row.children[1].textContent = off;
    return row;
  });
  const same = rows.length === $("#goals").children.length && rows.every((row) => row.isConnected);
  if (!same || !rows.length) $("#goals").replaceChildren(...(rows.length ? rows : ["No goals"]));
});

watch("understood", ({ understood }) => {
  const steps = make("ol", {}, ...understood.map((step) => make("li", {}, step)));
  $("#understood").replaceChildren(...(understood.length ? [make("h2", {}, "Understood"), steps] : []));
});
