// What a person can do with the row on the screen.

import { change, page, say, shownRow } from "./connection.js";
import { $ } from "./dom.js";
import { isSeen } from "./seen.js";

// Whether an answer would be taken now. If it would not, the page says why.
export function canAnswer() {
  if (!shownRow()) return false;
  if (page.isSending) say("Still saving, so that did nothing.", true);
  else if (!isSeen()) say("That came before the row could be read, so it did nothing.", true);
  else return true;
  return false;
}

async function leaveRow(path, body, messages) {
  if (!canAnswer()) return null;
  // What is typed from now on is for the next row, and stays.
  $("search").dispatchEvent(new Event("leave"));
  const state = await change(path, { key: shownRow().key, ...body }, messages);
  if (state && $("question").getBoundingClientRect().top < 0) scrollTo(0, 0);
  return state;
}

export const spelled = (label) => (Array.isArray(label) ? label.join(", ") || "no tag" : label);

// A label is a class, a list of tags, or null for a skip.
export const give = (label) =>
  leaveRow(
    "answer",
    { label, replacing: shownRow()?.answer?.time ?? null },
    label === null
      ? { done: "Skipped", what: "Your last skip" }
      : { done: `Saved as ${spelled(label)}`, what: `Your last answer, “${spelled(label)}”,` },
  );

export function putOff() {
  if (!shownRow()?.answer) leaveRow("later", {}, { done: "Put off until the end" });
}

export const openRow = (key) => change("open", { key });
export const closeRow = () => change("open", { key: null });

export function undo() {
  // With an old row open, the last step was to open it.
  if (shownRow()?.isOpened) closeRow();
  else if (page.state?.undo && !page.isIdle) change("undo", { step: page.state.undo });
}
