// Steers the character by the keys, at real time.
import { loadCharacter } from "./character.js";
import { draw } from "./view.js";

const WALK = 1.3;
const RUN = 4;
const MOST_BEHIND = 0.25; // Seconds that are made up after a pause; the rest are dropped.
const status = document.querySelector("output");
const held = new Set();
addEventListener("keydown", (event) => held.add(event.code));
addEventListener("keyup", (event) => held.delete(event.code));
addEventListener("blur", () => held.clear());
const pressed = (...codes) => codes.some((code) => held.has(code));

async function play() {
  const character = await loadCharacter("export");
  window.character = character;
  let facing = 0;
  let due = performance.now() / 1000;
  for (;;) {
    const now = (await new Promise(requestAnimationFrame)) / 1000;
    const x = pressed("KeyD", "ArrowRight") - pressed("KeyA", "ArrowLeft");
    const y = pressed("KeyW", "ArrowUp") - pressed("KeyS", "ArrowDown");
    const speed = (pressed("ShiftLeft", "ShiftRight") && !pressed("KeyF") ? RUN : WALK) / (Math.hypot(x, y) || 1);
    if ((x || y) && !pressed("KeyF")) facing = Math.atan2(y, x);
    if (due > now) continue;
    const began = performance.now();
    let steps = 0;
    for (due = Math.max(due, now - MOST_BEHIND); due <= now; due += character.stepSeconds, steps++) {
      await character.step([speed * x, speed * y], facing);
    }
    status.value = `${((performance.now() - began) / steps).toFixed(1)} ms for each step of 33`;
    draw(document.querySelector("canvas"), character);
  }
}

play().catch((error) => (status.value = error.message));
