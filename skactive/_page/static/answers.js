// What a person can do with the row on the screen.

import { change, hasUnsaved, page, say, shownRow } from "./connection.js";
import { $ } from "./dom.js";
import { changeAndGoOn, endReview, goBack, isReviewing, passOver } from "./review.js";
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
  const { key } = shownRow();
  const state = await changeAndGoOn(path, { key, ...body }, { slot: `row ${key}`, ...messages });
  if (state && $("question").getBoundingClientRect().top < 0) scrollTo(0, 0);
  return state;
}

export const spelled = (label) => (Array.isArray(label) ? label.join(", ") || "no tag" : label);

// A label is a class, a list of tags, or null for a skip.
export const give = (label) =>
  leaveRow(
    "answer",
    {
      label,
      replacing: shownRow()?.answer?.time ?? null,
      since: page.state.since,
      given_at: Date.now(),
    },
    label === null
      ? { done: "Skipped", what: "Your skip" }
      : { done: `Saved as ${spelled(label)}`, what: `Your answer “${spelled(label)}”` },
  );

// The label that Enter gives: the suggested one or, in a review, the one that the row has.
export function labelToConfirm(row = shownRow()) {
  if (!row || page.state.hasTags) return null;
  return (isReviewing() ? row.answer?.label : row.suggestion) ?? null;
}

export function putOff() {
  const messages = { done: "Put off until the end", what: "Putting the row off" };
  if (isReviewing()) canAnswer() && passOver();
  else if (!shownRow()?.answer) leaveRow("later", {}, messages);
}

export function openRow(key) {
  endReview();
  return change("open", { key });
}

export const closeRow = () => openRow(null);

export function undo() {
  const isOpened = shownRow()?.isOpened;
  if (hasUnsaved()) say("Not undone: your last step is not saved yet.", true);
  else if (isOpened && page.state.undo === stepWhenOpened) goBack() || closeRow();
  else if (page.state?.undo && !page.isIdle) change("undo", { step: page.state.undo });
}

// With an old row open, the last step was to open it, unless another was taken since.
let stepWhenOpened = null;

export function noteNewRow() {
  stepWhenOpened = page.state.undo;
}
