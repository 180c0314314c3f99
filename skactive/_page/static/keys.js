// The keyboard, outside of fields and dialogs.

import { closeRow, give, putOff, undo } from "./answers.js";
import { remembered } from "./api.js";
import { change, page, say, shownRow } from "./connection.js";
import { $ } from "./dom.js";
import { SEEN_MS } from "./seen.js";

// A letter this soon after a class's key continues a name, such as "2FA".
const TYPING_MS = 600;
const COMMANDS = {
  ArrowLeft: undo,
  ArrowRight: putOff,
  "-": () => give(null),
  Delete: () => give(null),
  "?": () => $("help-dialog").showModal(),
};

let usesKeys = remembered("keys") !== "off";
let lastAnswer = null; // The last key that gave a class: which, when, and the reply to come.

function continuesName(event, isClassKey) {
  if (!lastAnswer || !/^[\p{L}\p{N} ]$/u.test(event.key) || event.key === lastAnswer.key)
    return false;
  return event.timeStamp - lastAnswer.timeStamp < (isClassKey ? SEEN_MS : TYPING_MS);
}

// Move the key that gave a class into the search field, and take its answer back.
async function takeBack({ key, reply }) {
  $("search").value = key;
  $("search").focus();
  const state = await reply;
  if (state?.undo && (await change("undo", { step: state.undo })))
    say(`“${key}” began a name, so its answer was taken back.`, true);
}

function onKey(event, picker) {
  const isTyping = event.target.matches("input, select, textarea");
  if (!page.state || isTyping || document.querySelector("dialog[open]")) return;
  const row = shownRow();
  if (event.key === "Escape" && row?.isOpened) return closeRow();
  if (!usesKeys || event.altKey) return;
  const run = (command) => {
    event.preventDefault();
    if (!event.repeat) command();
  };
  if (event.ctrlKey || event.metaKey) return event.key === "z" ? run(undo) : undefined;

  const label = row ? picker.classFor(event.key) : undefined;
  if (continuesName(event, label !== undefined)) {
    takeBack(lastAnswer);
    lastAnswer = null;
  } else if (label !== undefined && page.state.hasTags) {
    run(() => picker.choose(label));
  } else if (label !== undefined) {
    run(() => (lastAnswer = { key: event.key, timeStamp: event.timeStamp, reply: give(label) }));
  } else if (event.key === "-" && event.code.startsWith("Digit")) {
    // On a French keyboard this one key shows both 6 and -, so either may be meant.
    run(() => say("Hold Shift for a number. Delete skips.", true));
  } else if (event.key in COMMANDS) {
    run(COMMANDS[event.key]);
  } else if (event.key === "Enter" && row && page.state.hasTags) {
    if (!event.target.closest("button")) run(() => picker.confirm());
  } else if (event.key === "Enter" && row?.suggestion != null && !event.target.closest("button")) {
    run(() => give(row.suggestion));
  } else if (row && /^[\p{L}\p{N}/]$/u.test(event.key)) {
    $("search").focus(); // The letter then lands there.
    if (event.key === "/") event.preventDefault();
  }
}

export function setUpKeys(picker) {
  addEventListener("keydown", (event) => onKey(event, picker));
  $("use-keys").checked = usesKeys;
  $("use-keys").addEventListener("change", () => {
    usesKeys = $("use-keys").checked;
    remembered("keys", usesKeys ? "on" : "off");
  });
}
