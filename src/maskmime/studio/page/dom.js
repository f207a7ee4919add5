// Small helpers for the page. Whatever a user wrote goes in as text, never as markup.
export const FPS = 30;
export const $ = (selector) => document.querySelector(selector);
export const all = (selector) => [...document.querySelectorAll(selector)];
export const seconds = (frames) => (frames / FPS).toFixed(2);

export function make(tag, properties = {}, ...children) {
  const { dataset, ...rest } = properties;
  const element = Object.assign(document.createElement(tag), rest);
  Object.assign(element.dataset, dataset);
  element.append(...children);
  return element;
}

export const button = (label, onclick, properties = {}) => make("button", { onclick, ...properties }, label);
export const setOptions = (list, names) => list.replaceChildren(...names.map((name) => new Option(name, name)));

/** Leaves alone a field that is being typed in. */
export function setValue(field, value) {
  if (field !== document.activeElement) field.value = value;
}

/** Calls `move` until the pointer is let go, and then `end`, with whether it went further than a click does. */
export function drag(down, move, end = () => {}) {
  const over = new AbortController();
  const options = { signal: over.signal };
  let moved = false;
  const own = (handler) => (event) => event.pointerId === down.pointerId && handler(event);
  const finish = own((event) => (over.abort(), end(event, moved)));
  const follow = own((event) => {
    moved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
    if (moved) move(event);
  });
  window.addEventListener("pointermove", follow, options);
  window.addEventListener("pointerup", finish, options);
  window.addEventListener("pointercancel", finish, options);
}

/** With `lasting`, it stays until it is closed. A notice replaces the last of the same `id`. */
export function notify({ text, bad = false, action, id = text, lasting = false }) {
  dismiss(id);
  const notice = make("div", { className: bad ? "notice bad" : "notice", dataset: { id } }, make("span", {}, text));
  if (action) notice.append(button(action.label, () => (action.run(), notice.remove()), { className: "primary" }));
  notice.append(button("×", () => notice.remove(), { className: "icon", ariaLabel: "Dismiss" }));
  all(".notice:not(.lasting)").slice(0, -1).forEach((old) => old.remove());
  $("#notices").append(notice);
  if (lasting) notice.classList.add("lasting");
  else setTimeout(() => notice.remove(), 6000 + 50 * text.length);
}

export const dismiss = (id) => all(".notice").find((notice) => notice.dataset.id === id)?.remove();
