// No key or click may answer a row that nobody has seen.

import { $ } from "./dom.js";

// Nobody reads a row and answers it faster than this.
export const SEEN_MS = 300;
// When the page changes unasked, a key that is already on its way was meant for what was there.
export const SURPRISE_MS = 700;
const DOUBLE_TAP_MS = 350;
const DOUBLE_TAP_PIXELS = 30;

let nChanges = 0;

export const isSeen = () => $("row").hasAttribute("data-seen");

// The row counts as seen once it has been on the screen this long, with its pictures.
export async function awaitReading(milliseconds) {
  const change = ++nChanges;
  $("row").removeAttribute("data-seen");
  await Promise.allSettled([...$("row").querySelectorAll("img")].map((each) => each.decode()));
  setTimeout(() => change === nChanges && $("row").setAttribute("data-seen", ""), milliseconds);
}

export async function untilSeen() {
  while (!isSeen()) await new Promise((resolve) => setTimeout(resolve, 25));
}

let lastClick = { timeStamp: -Infinity };

// The second half of a double click lands on whatever the first half brought up.
function dropSecondClick(event) {
  const isByPointer = event.detail > 0;
  if (!isByPointer || !event.target.closest("button, .choice")) return;
  // Not every browser counts taps.
  const isDoubleTap =
    event.target.closest("main") &&
    event.timeStamp - lastClick.timeStamp < DOUBLE_TAP_MS &&
    Math.hypot(event.x - lastClick.x, event.y - lastClick.y) < DOUBLE_TAP_PIXELS;
  lastClick = event;
  if (event.detail > 1 || isDoubleTap) {
    event.preventDefault();
    event.stopPropagation();
  }
  // A button that kept the focus would take the next Enter, which is meant for the next row.
  if (event.target.closest("#picker, .actions")) $("row").focus({ preventScroll: true });
}

addEventListener("click", dropSecondClick, true);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
