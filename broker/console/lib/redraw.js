// When the page is drawn again.

/** How long a press may keep news from moving what is under the pointer. */
const PRESS_MS = 1000;

let draw = () => {};
let isQueued = false;
let pressedAt = 0;

/** @type {(page: () => void) => void} */
export function keepDrawing(page) {
  draw = page;
  addEventListener("pointerdown", () => (pressedAt = Date.now()));
  addEventListener("click", () => (pressedAt = 0));
  addEventListener("visibilitychange", redraw);
  setInterval(() => document.hidden || redrawForNews(), 1000);
  redraw();
}

/** For what the user has done. */
export function redraw() {
  if (isQueued) return;
  isQueued = true;
  queueMicrotask(() => {
    isQueued = false;
    draw();
  });
}

/** For what has happened by itself. */
export function redrawForNews() {
  if (Date.now() - pressedAt > PRESS_MS) redraw();
}
