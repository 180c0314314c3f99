// The server's state, and changes to it. It replies to a change once that is on disk.

import { call, me } from "./api.js";
import { $, onClick, write } from "./dom.js";

const POLL_MS = 1000;
const WAITING_POLL_MS = 100;
const IDLE_MS = 5 * 60 * 1000;
const SLOW_MS = 300;
const REFUSED = 409;
const OLD_LINK = 403;

// `state` is the server's last reply.
export const page = { state: null, isSending: false, isIdle: false };

let draw;
let unsaved = null; // The change that failed: what it was, and how to repeat it.
let givenUp = null; // One that failed and was dismissed.
let nSent = 0;
let isOffline = false;
let lastActive = Date.now();
let lastPoll = 0;

export const shownRow = () => (page.isIdle ? null : page.state?.row);

// The line beside the buttons. `isHeld` marks a key or a click that did nothing.
export function say(text, isHeld = false) {
  $("saved").classList.toggle("held", isHeld);
  write("saved", text);
}

export function warn(text, canRetry = false) {
  $("alert").hidden = !text;
  $("retry").hidden = !canRetry;
  write("alert-text", text);
}

// Send one change, and return the new state, or null if it failed. `done` is what to say once it
// is saved, and `what` names it if it is not. A dialog shows a refusal itself, through `refuse`.
export async function change(path, body, { done = "", what = "Your last change", refuse } = {}) {
  if (page.isSending) {
    (refuse ?? say)("Still saving, so that did nothing.", true);
    return null;
  }
  page.isSending = true;
  nSent += 1;
  const slow = setTimeout(() => {
    $("picker").setAttribute("aria-busy", true);
    if (!$("saved").classList.contains("held")) say("Saving…");
  }, SLOW_MS);
  say("");
  try {
    page.state = await call(path, body);
    unsaved = givenUp = null;
    warn("");
    const wasHeld = $("saved").classList.contains("held");
    const said = page.state.said ?? done;
    say(wasHeld ? `${said}. What you pressed meanwhile did nothing.` : said, wasHeld);
    draw({ isAsked: true });
    return page.state;
  } catch (error) {
    const isRefused = error.status === REFUSED;
    const repeat = () => change(path, body, { done, what });
    unsaved = isRefused ? null : { what, repeat };
    isOffline = !error.status;
    lastPoll = isRefused ? 0 : lastPoll;
    say("");
    if (error.status === OLD_LINK) warnOfConnection(error);
    else if (refuse) refuse(error.message);
    else warn(isRefused ? error.message : `Not saved. ${error.message}`, !isRefused);
    return null;
  } finally {
    clearTimeout(slow);
    $("picker").removeAttribute("aria-busy");
    page.isSending = false;
  }
}

export const act = (action, value = null) => change("act", { action, value });

function warnOfConnection(error) {
  const lost = unsaved ?? givenUp;
  const saved = lost
    ? `${lost.what} may not have been saved. All before it is.`
    : "Every answer so far is saved.";
  if (error.status === OLD_LINK)
    warn(`The server was started again: open the new link that it printed. ${saved}`);
  else warn(`${error.message} ${saved} This page keeps trying.`, Boolean(unsaved));
}

// Polling keeps this person's hold on their row, and brings the others' progress.
async function poll() {
  const nSentBefore = nSent;
  lastPoll = Date.now();
  try {
    const state = await call("state");
    if (nSent !== nSentBefore) return;
    if (isOffline && unsaved) return void unsaved.repeat();
    if (isOffline) warn("");
    isOffline = false;
    page.state = state;
    draw({ isAsked: false });
  } catch (error) {
    isOffline = true;
    warnOfConnection(error);
  }
}

async function keepPolling() {
  const isActive = Date.now() - lastActive < IDLE_MS;
  if (shownRow() && !unsaved && !isActive) {
    page.isIdle = true;
    draw({ isAsked: true });
  }
  const isWaiting = page.state?.rest?.mark === "busy" && isActive && !isOffline;
  const isDue = Date.now() - lastPoll >= (isWaiting ? WAITING_POLL_MS : POLL_MS);
  if (isDue && me.name && !page.isIdle && !page.isSending && !page.state?.isClosed) await poll();
  setTimeout(keepPolling, 25);
}

// Forget the row on the screen, and get one: after a pause, or under another name.
export function startOver() {
  if (page.state) page.state.row = null;
  [page.isIdle, lastActive, lastPoll] = [false, Date.now(), 0];
}

export function connect(drawPage) {
  draw = drawPage;
  onClick({
    "#retry": () => unsaved?.repeat(),
    "#dismiss": () => {
      [givenUp, unsaved] = [unsaved ?? givenUp, null];
      warn("");
    },
    "#resume": startOver,
  });
  for (const type of ["keydown", "pointerdown", "pointermove", "wheel"]) {
    addEventListener(type, () => (lastActive = Date.now()), { passive: true });
  }
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  keepPolling();
}
