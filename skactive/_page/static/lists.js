// Lists of rows that can be opened: the history, a search of the pool, and the disputes.

import { openRow } from "./answers.js";
import { call, link } from "./api.js";
import { coloured } from "./colours.js";
import { page } from "./connection.js";
import { $, counted, direction, make, onClick, options, paragraphs, write } from "./dom.js";
import { beginReview } from "./review.js";
import { added, noted, said } from "./row.js";

const TYPING_PAUSE_MS = 120;

// Return a function that loads the list `name` anew. `describe` gives the line under the list.
function setUpList(name, query, describe) {
  let latest = 0;
  let timer;

  async function load(start = 0) {
    const request = ++latest;
    try {
      const reply = await call(name, { ...query(), start });
      if (request !== latest) return;
      if (!start) $(name).replaceChildren();
      $(name).append(...reply.entries.map(item));
      if (start) $(name).children[start]?.querySelector("button").focus();
      $(`${name}-more`).hidden = $(name).children.length >= reply.total;
      write(`${name}-note`, describe(reply));
    } catch (error) {
      write(`${name}-note`, error.message);
    }
  }

  $(`${name}-dialog`).addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(load, TYPING_PAUSE_MS);
  });
  // In a search field, Esc would only wipe what was typed.
  $(`${name}-dialog`).addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.target.type !== "search") return;
    event.preventDefault();
    event.currentTarget.close();
  });
  $(`${name}-more`).addEventListener("click", () => load($(name).children.length));
  return () => {
    $(name).replaceChildren();
    $(`${name}-dialog`).showModal();
    load();
  };
}

// `parts` are the pieces of the row's text. Every second one is a match.
function item(entry) {
  const { key, id, parts, picture, answer, later, doubt, opinions, isFinal } = entry;
  const time =
    answer?.time &&
    new Date(answer.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const verb = opinions.length ? "Settle" : answer ? "Change" : "Answer";
  const text = parts.join("");
  const click = (event) => {
    event.target.closest("dialog").close();
    openRow(key).then(() => $("row").focus());
  };
  const badge = (label, isClass) => make("bdi", { class: `badge${isClass ? "" : " plain"}` }, label);
  const badges = opinions.map((each) => badge(`${each.labeler ?? "Someone"}: ${said(each)}`, true));
  if (answer && !opinions.length)
    badges.push(coloured(badge(said(answer), answer.label !== null), answer.label));
  if (later) badges.push(badge("Put off", false));
  const facts = [id, ...(answer?.isInFile ? ["from the file"] : [answer?.labeler, time])];
  facts.push(doubt && `the model says ${doubt}`, ...noted(entry), added(answer));
  const src = link("picture", { key, field: picture });
  return make(
    "li",
    {},
    picture === null ? null : make("img", { src, alt: "", loading: "lazy" }),
    make(
      "div",
      {},
      make(
        "p",
        { class: "summary", dir: direction(text) },
        ...parts.map((part, at) => (at % 2 ? make("mark", {}, part) : part)),
      ),
      make("p", { class: "hint" }, ...badges, facts.filter(Boolean).join(" · ")),
    ),
    make(
      "button",
      { "aria-label": `${verb}: ${text.slice(0, 60)}`, disabled: isFinal ? "" : null, click },
      verb,
    ),
  );
}

// Give a filter its choices. It keeps the one that it had, if that is still among them.
function fill(id, names) {
  const chosen = $(id).value;
  $(id).replaceChildren($(id).options[0], ...options(names));
  $(id).value = names.includes(chosen) ? chosen : "";
}

export function setUpLists() {
  let toReview = [];
  const openHistory = setUpList(
    "history",
    () => ({
      search: $("history-search").value,
      label: $("history-class").value || null,
      labeler: $("history-person").value || null,
      only: $("history-only").value || null,
    }),
    ({ total, review }) => {
      toReview = review;
      $("begin-review").hidden = !total;
      return total ? counted(total, "row") : "No answers found.";
    },
  );
  const openFind = setUpList(
    "find",
    () => ({ search: $("find-search").value }),
    ({ total }) => ($("find-search").value.trim() ? `${counted(total, "row")} found` : ""),
  );
  const openDisputes = setUpList(
    "disputes",
    () => ({}),
    ({ total, summary }) => {
      $("agreement").replaceChildren(...paragraphs(summary));
      return total ? `${counted(total, "dispute")} to settle` : "No disputes to settle.";
    },
  );
  onClick({
    "#open-history": () => {
      fill(
        "history-class",
        page.state.classes.map((each) => each.name),
      );
      fill("history-person", page.state.labelers);
      $("begin-review").hidden = true;
      openHistory();
    },
    "#begin-review": () => {
      $("history-dialog").close();
      beginReview(toReview);
    },
    ".open-find": openFind,
    "#open-disputes": openDisputes,
  });
  $("history-filters").addEventListener("submit", (event) => event.preventDefault());
}
