// The form for whatever is selected. The server lists its fields, and reads what is typed in them.
import { send, watch } from "./connection.js";
import { $, all, button, make, setOptions, setValue } from "./dom.js";

let layout = "";

function fieldElement({ key, label, text, choices, fixed, long }) {
  const field = make(choices ? "select" : long ? "textarea" : "input", { name: key, disabled: fixed, ariaLabel: label });
  if (choices) setOptions(field, [...new Set([...choices, text])]);
  field.onchange = () => send("set_field", { key, text: field.value });
  field.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), field.blur());
  return long ? field : make("label", {}, label, field);
}

function build({ fields, actions }) {
  const close = button("×", () => send("deselect"), { className: "icon", ariaLabel: "Close" });
  $("#inspector").replaceChildren(
    make("div", { className: "row" }, make("h1"), close),
    make("p", { className: "reason" }),
    make("p", { className: "note" }),
    ...fields.map(fieldElement),
    make("div", { className: "row" }, ...actions.map(([label, action]) => button(label, () => send(action)))),
  );
}

watch("selection", ({ selection }) => {
  $("#inspector").hidden = !selection;
  $("#controls").hidden = Boolean(selection);
  const wanted = JSON.stringify(selection && [selection.id, selection.actions, selection.fields.map(({ key }) => key)]);
  if (wanted !== layout && selection) build(selection);
  layout = wanted;
  if (!selection) return;
  $("#inspector h1").textContent = selection.title;
  for (const [name, text] of [["reason", selection.missed && `Missed: ${selection.missed}`], ["note", selection.note]]) {
    Object.assign($(`#inspector .${name}`), { textContent: text, hidden: !text });
  }
  all("#inspector [name]").forEach((field, index) => setValue(field, selection.fields[index].text));
});
