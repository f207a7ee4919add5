// The timeline: a ruler to scrub, the in and out points, and a bar or a mark for each goal. Times are in frames.
import { send, state, watch } from "./connection.js";
import { $, FPS, all, drag, make, seconds } from "./dom.js";

const LANES = ["Text", "Move", "Body", "Keys"];
const ROW = 30;
const SNAP_PIXELS = 6;
const TICK_SECONDS = [0.5, 1, 2, 5, 10, 30, 60, 300];
/** The frames across the whole sheet. It grows in steps, so that bars hold still while a take is recorded. */
let span = 0;
let zoom = 1;
let dragging = false;

const percent = (frames) => `${(100 * frames) / span}%`;
const framesPerPixel = () => span / $("#ruler").clientWidth;
const frameAt = (event) => Math.max(0, Math.round((event.clientX - $("#ruler").getBoundingClientRect().left) * framesPerPixel()));
const endOf = (bar) => bar.end ?? Math.max(bar.start, state.clock.frames);

function place(element, bar, start = bar.start, end = endOf(bar)) {
  element.style.left = percent(start);
  if (!bar.instant) element.style.width = percent(end - start);
}

/** The shift that brings one of these frames onto the playhead or another bar's edge, if one is near. */
function snap(bar, frames) {
  const edges = [state.clock.frame, ...state.bars.filter(({ id }) => id !== bar.id).flatMap((it) => [it.start, endOf(it)])];
  const gaps = frames.flatMap((frame) => edges.map((edge) => edge - frame));
  const nearest = gaps.reduce((best, gap) => (Math.abs(gap) < Math.abs(best) ? gap : best));
  return Math.abs(nearest) < SNAP_PIXELS * framesPerPixel() ? nearest : 0;
}

function grab(down, bar) {
  down.stopPropagation();
  const element = down.currentTarget;
  const edge = down.target.dataset.edge;
  const [first, last] = [bar.start, endOf(bar)];
  let [start, end] = [first, last];
  const move = (event) => {
    let shift = Math.round((event.clientX - down.clientX) * framesPerPixel());
    if (!event.altKey) shift += snap(bar, edge ? [(edge === "start" ? first : last) + shift] : [first + shift, last + shift]);
    if (edge === "end") end = Math.max(first + 1, last + shift);
    else if (edge === "start") start = Math.min(last - 1, Math.max(0, first + shift));
    else {
      start = Math.max(bar.kind === "keyframe" ? 1 : 0, first + shift);
      end = start + last - first;
    }
    place(element, bar, start, end);
    $("#hint").textContent = bar.instant ? `${seconds(start)} s` : `${seconds(start)} to ${seconds(end)} s`;
  };
  dragging = true;
  drag(down, move, (_, moved) => {
    dragging = false;
    send(moved ? "retime" : "select_bar", moved ? { bar: bar.id, start, end } : { bar: bar.id });
    drawBars();
  });
}

function barElement(bar, row) {
  const words = bar.missed ? `${bar.label}. Missed: ${bar.missed}` : bar.label;
  const flags = { bar: true, mark: bar.instant, open: bar.end === null, missed: bar.missed, selected: bar.selected };
  const element = make("div", {
    className: [bar.kind, ...Object.keys(flags).filter((flag) => flags[flag])].join(" "),
    role: "button",
    tabIndex: 0,
    ariaLabel: words,
    dataset: { hint: words },
    onpointerdown: (down) => grab(down, bar),
    onkeydown: ({ key }) => key === "Enter" && send("select_bar", { bar: bar.id }),
    bar,
  });
  const edge = (name) => make("i", { dataset: { edge: name } });
  if (!bar.instant) element.append(edge("start"), make("span", {}, words), edge("end"));
  element.style.top = `${2 + row * ROW}px`;
  place(element, bar);
  return element;
}

/** Bars that overlap go on rows of their own. */
function laneElement(name, bars) {
  const ends = [0];
  const elements = bars.toSorted((a, b) => a.start - b.start).map((bar) => {
    const free = bar.instant ? 0 : ends.findIndex((end) => end <= bar.start);
    const row = free < 0 ? ends.length : free;
    ends[row] = bar.end ?? Infinity;
    return barElement(bar, row);
  });
  const track = make("div", { className: "track", onpointerdown: clickTrack }, ...elements);
  track.style.height = `${ends.length * ROW}px`;
  return make("div", { className: "lane", dataset: { lane: name } }, make("div", { className: "name" }, name), track);
}

function drawBars() {
  if (dragging) return;
  const { characters, character } = state.scene;
  const lanes = characters.flatMap(({ name }) => {
    const own = LANES.map((lane) => [lane, state.bars.filter((bar) => bar.who === name && bar.lane === lane)]);
    const shown = own.filter(([, bars]) => bars.length || characters.length === 1).map((lane) => laneElement(...lane));
    const properties = { className: name === character ? "lane who chosen" : "lane who", onclick: () => send("choose", { name }) };
    return characters.length > 1 ? [make("div", properties, make("div", { className: "name" }, name)), ...shown] : shown;
  });
  $("#lanes").replaceChildren(...lanes);
}

function drawRuler() {
  const step = TICK_SECONDS.find((size) => (size * FPS) / framesPerPixel() > 48) ?? TICK_SECONDS.at(-1);
  const tick = (frame, text, className = "") => make("span", { className, style: `left:${percent(frame)}` }, text);
  const ticks = Array.from({ length: Math.ceil(span / FPS / step) }, (_, n) => tick(n * step * FPS, `${n * step} s`));
  $("#ticks").replaceChildren(...ticks, ...state.falls.map((frame) => tick(frame, "Fell", "fall")));
}

function drawRange([first, last] = state.scene.trim) {
  $("#in").style.left = $("#before").style.width = percent(first ?? 0);
  $("#out").style.left = $("#after").style.left = percent(last ?? state.clock.frames);
}

function drawClock({ clock }) {
  const needed = Math.max(8 * FPS, 1.08 * clock.frames);
  const growing = clock.mode === "Recording";
  if (!dragging && (needed > span || needed < span * (growing ? 0.5 : 0.8))) {
    span = Math.ceil((needed * (growing ? 1.4 : 1)) / FPS) * FPS;
    drawRuler();
    drawBars();
  }
  $("#playhead").style.left = $("#knob").style.left = percent(clock.frame);
  $("#simulated").style.width = percent(clock.simulated);
  if (dragging) return;
  drawRange();
  for (const element of all(".bar.open")) place(element, element.bar);
  if (clock.playing && zoom > 1) {
    const x = clock.frame / framesPerPixel() - $("#timeline").scrollLeft;
    if (x < 0 || x > 0.8 * $("#timeline").clientWidth) $("#timeline").scrollLeft += x - 20;
  }
}

const scrub = (event) => send("scrub", { frame: frameAt(event) });

/** A finger that moves on a lane scrolls it; a mouse scrubs. */
function clickTrack(down) {
  const end = (event) => event.type === "pointerup" && (send("deselect"), scrub(event));
  drag(down, (event) => down.pointerType === "mouse" && scrub(event), end);
}

function grabPoint(down, which) {
  down.stopPropagation();
  dragging = true;
  const move = (event) => drawRange(state.scene.trim.with(which, Math.min(frameAt(event), state.clock.frames)));
  drag(down, move, (event, moved) => {
    dragging = false;
    if (moved) send(which ? "mark_out" : "mark_in", { frame: frameAt(event) });
    else scrub(event);
    drawRange();
  });
}

function zoomBy(factor) {
  const offset = () => state.clock.frame / framesPerPixel();
  const before = offset();
  zoom = Math.max(1, Math.min(span / FPS / 2, zoom * factor));
  $("#sheet").style.width = `${100 * zoom}%`;
  $("#timeline").scrollLeft += offset() - before;
}

$("#ruler").onpointerdown = (down) => (scrub(down), drag(down, scrub));
$("#in").onpointerdown = (down) => grabPoint(down, 0);
$("#out").onpointerdown = (down) => grabPoint(down, 1);
$("#mark-in").onclick = () => send("mark_in");
$("#mark-out").onclick = () => send("mark_out");
$("#rewind").onclick = () => send("scrub", { frame: 0 });
$("#zoom-in").onclick = () => zoomBy(1.6);
$("#zoom-out").onclick = () => zoomBy(1 / 1.6);
$("#timeline").onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomBy(event.deltaY < 0 ? 1.25 : 0.8);
};
new ResizeObserver(() => span && drawRuler()).observe($("#ruler"));
watch("clock scene bars falls", drawClock);
watch("scene bars", () => span && drawBars());
watch("falls", () => span && drawRuler());
