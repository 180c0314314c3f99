// Adding, describing, renaming, merging and removing classes, and the job's guidelines.

import { change, page, shownRow } from "./connection.js";
import { $, className, counted, hasChanged, make, onClick, onSubmit, options, write } from "./dom.js";
import { untilSeen } from "./seen.js";

let choose = null; // What to do with a class once it is added, if anything.
let edited = null;

export function openAdd(name, then = null) {
  choose = then;
  $("new-class").value = name;
  write("add", then ? "Add and give it" : "Add");
  $("add-dialog").showModal();
}

async function add() {
  const key = shownRow()?.key;
  const state = await change("class", { action: "add", label: $("new-class").value });
  if (!state || !choose) return;
  await untilSeen();
  if (shownRow()?.key === key) choose(state.added);
}

export function drawClasses({ classes, classUndo, canRenameClasses, guidelines }) {
  write("guidelines", guidelines);
  $("guidelines-card").hidden = !guidelines;
  $("undo-class").hidden = !classUndo;
  write("undo-class", `Undo: ${classUndo?.text}`);
  if (!$("classes-dialog").open || !hasChanged("class list", classes)) return;
  $("class-list").replaceChildren(
    ...classes.map((each) =>
      make(
        "li",
        {},
        make(
          "div",
          {},
          className(each.name),
          make(
            "p",
            { class: "hint" },
            [counted(each.count, "answer"), each.description].filter(Boolean).join(" · "),
          ),
        ),
        make(
          "button",
          { "aria-label": `Edit ${each.name}`, click: () => openEdit(each, canRenameClasses) },
          "Edit",
        ),
      ),
    ),
  );
}

function openEdit(each, canRenameClasses) {
  edited = each.name;
  const others = page.state.classes.map(({ name }) => name).filter((name) => name !== edited);
  $("class-name").value = edited;
  $("class-name").disabled = !canRenameClasses;
  $("class-description").value = each.description;
  $("merge-into").replaceChildren(...options(others));
  $("class-surgery").hidden = !canRenameClasses;
  $("merging").hidden = !others.length;
  const effect = page.state.hasTags ? "takes it off" : "takes back";
  write("remove-note", `Removing it ${effect} ${counted(each.count, "answer")}.`);
  write("edit-note", "");
  $("edit-dialog").showModal();
}

async function edit(body) {
  const refuse = (message) => write("edit-note", message);
  const state = await change("class", { label: edited, ...body }, { refuse });
  if (!state) return;
  $("edit-dialog").close();
  write("classes-note", state.said);
}

async function editJob(body) {
  const refuse = (message) => write("classes-note", message);
  const state = await change("class", body, { refuse });
  if (state) write("classes-note", state.said);
}

export function setUpClasses() {
  onSubmit("add-dialog", add);
  $("edit-dialog").addEventListener("submit", (event) => {
    event.preventDefault();
    edit({ action: "edit", to: $("class-name").value, text: $("class-description").value });
  });
  onClick({
    "#open-add": () => openAdd($("search").value.trim()),
    "#open-classes": () => {
      $("guidelines-text").value = page.state.guidelines;
      write("classes-note", "");
      $("classes-dialog").showModal();
      drawClasses(page.state);
    },
    "#merge": () => edit({ action: "merge", to: $("merge-into").value }),
    "#remove": () => edit({ action: "remove" }),
    "#undo-class": () => editJob({ action: "undo", step: page.state.classUndo.step }),
    "#save-guidelines": () => editJob({ action: "guidelines", text: $("guidelines-text").value }),
  });
}
