// Files that are chosen, dropped and downloaded, and the takes that were saved.
import { send, state, upload, watch } from "./connection.js";
import { $, all, button, dismiss, notify, seconds } from "./dom.js";

const closeDialogs = () => all("dialog").forEach((dialog) => dialog.close());
const restore = (name) => (closeDialogs(), send("restore", { name }));

for (const opener of all("[data-dialog]")) opener.onclick = () => $(`#${opener.dataset.dialog}`).showModal();
$("[data-dialog=open]").addEventListener("click", () => send("list_saves"));
for (const chooser of all("[data-upload]")) {
  chooser.onclick = () => {
    $("#chooser").dataset.use = chooser.dataset.upload;
    $("#chooser").click();
  };
}
$("#chooser").onchange = ({ target }) => {
  closeDialogs();
  if (target.files.length) upload(target.dataset.use, [...target.files]);
  target.value = "";
};

for (const type of ["dragover", "dragleave", "drop"]) {
  window.addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") upload("any", [...event.dataTransfer.files]);
  });
}

watch("scene", ({ scene }) => {
  const download = (kind) => () => {
    closeDialogs();
    send("download", { kind, loop: $("#loop").checked, in_place: $("#in-place").checked });
  };
  $("#formats").replaceChildren(...scene.formats.map((kind) => button(kind, download(kind), { className: "primary" })));
});

watch("scene clock", ({ scene, clock }) => {
  const rigs = scene.characters.flatMap(({ rig }) => rig ?? []).join(" and ");
  const [first, last] = scene.trim;
  $("#range").textContent = `From ${seconds(first ?? 0)} to ${seconds(last ?? clock.frames)} s${rigs && `, on ${rigs}`}`;
});

watch("saves", ({ saves }) => {
  $("#saves").replaceChildren(...(saves.length ? saves.map(({ name, label }) => button(label, () => restore(name))) : ["None yet"]));
});

watch("offer", ({ offer }) => {
  if (!offer) return dismiss("offer");
  const action = { label: "Continue it", run: () => restore(state.offer.name) };
  notify({ id: "offer", text: `Your last take was saved. ${offer.label}`, action, lasting: true });
});
