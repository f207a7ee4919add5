// The page's socket. The server publishes named values, and the page sends actions.
import { $, dismiss, make, notify } from "./dom.js";

const PART_BYTES = 1 << 19;
const watchers = [];
let socket;

/** The latest of each value. */
export const state = {};

/** Calls back whenever one of the named values changes, once all of them have come. */
export const watch = (names, callback) => watchers.push({ names: names.split(" "), callback });

export function send(action, values = {}) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ action, ...values }));
}

/** `use` is "clip", "rig", "mesh", "scene", or "any" to go by what the files hold. */
export async function upload(use, files) {
  const limit = state.setup.maxUploadBytes;
  const names = files.map((file) => file.name).join(", ");
  if (files.reduce((sum, file) => sum + file.size, 0) > limit) {
    return notify({ text: `${names}: larger than the limit of ${limit >> 20} MB`, bad: true });
  }
  let contents;
  try {
    contents = await Promise.all(files.map((file) => file.arrayBuffer()));
  } catch {
    return notify({ text: `${names}: cannot be read. Choose files, not a folder.`, bad: true });
  }
  if (socket.readyState !== WebSocket.OPEN) return;
  const listed = files.map((file, index) => [file.name, contents[index].byteLength]);
  send("upload", { use, files: listed, animation: $("#animation").value.trim() });
  for (const content of contents) {
    for (let at = 0; at < content.byteLength; at += PART_BYTES) socket.send(content.slice(at, at + PART_BYTES));
  }
}

function receive({ data }) {
  if (data instanceof Blob) {
    const href = URL.createObjectURL(data);
    make("a", { href, download: state.download }).click();
    return setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  const values = JSON.parse(data);
  Object.assign(state, values);
  for (const { names, callback } of watchers) {
    if (names.some((name) => name in values) && names.every((name) => name in state)) callback(state);
  }
}

export function connect() {
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/studio`);
  socket.onmessage = receive;
  socket.onopen = () => {
    document.body.classList.remove("lost");
    dismiss("lost");
  };
  socket.onclose = () => {
    setTimeout(connect, 1000);
    if (document.body.classList.contains("lost")) return;
    document.body.classList.add("lost");
    $("#mode").textContent = $("#mode").dataset.mode = "Connection lost";
    const text = "The connection is lost. Start the studio again, and it will offer your scene.";
    notify({ id: "lost", text, bad: true, lasting: true });
  };
}
