// The start screen: how the file was read, and the choice of columns, goal and classes.

import { send } from "./api.js";
import { $, make, options, table, write } from "./dom.js";

const form = $("choices");
const ROLES = ["label-column", "id-column", "suggested", "confidence"];

function complain(text) {
  write("problem", text);
  $("problem").hidden = !text;
  if (text) $("problem").scrollIntoView({ block: "nearest" });
}

function draw({ title, reading, columns, rows, shown, given, hasTags }) {
  document.title = `${title} · skactive`;
  write("title", title);
  write("reading", reading);
  $("preview").replaceChildren(table(columns, rows));
  const box = (name) => {
    const checked = shown.includes(name) ? "" : null;
    const input = make("input", { type: "checkbox", value: name, checked });
    return make("label", { class: "switch" }, input, make("bdi", {}, name));
  };
  $("columns").replaceChildren(...columns.map(box));
  for (const id of ROLES) {
    $(id).replaceChildren(make("option", { value: "" }, "None"), ...options(columns));
    $(id).value = given[id] ?? "";
  }
  $("tags").checked = hasTags;
  form.hidden = false;
  follow();
}

// Show the fields of the chosen goal. A column with another role is not learnt from.
function follow() {
  for (const fields of form.querySelectorAll("[data-goal]"))
    fields.hidden = fields.disabled = fields.dataset.goal !== form.elements.goal.value;
  const taken = ROLES.map(chosen);
  for (const box of $("columns").querySelectorAll("input")) box.disabled = taken.includes(box.value);
}

const chosen = (id) => ($(id).matches(":disabled") ? null : $(id).value.trim() || null);

async function start(event) {
  event.preventDefault();
  const choices = {
    columns: [...$("columns").querySelectorAll(":checked:enabled")].map((box) => box.value),
    classes: $("classes").value.split("\n"),
    tags: $("tags").matches(":checked:enabled"),
    label_column: chosen("label-column"),
    id_column: chosen("id-column"),
    find: chosen("find"),
    about: chosen("about"),
    suggested_column: chosen("suggested"),
    confidence_column: chosen("confidence"),
  };
  complain("");
  $("start").disabled = true;
  write("status", "Preparing the rows. A large file takes a while.");
  try {
    await send("start", { choices });
    location.reload();
  } catch (error) {
    complain(error.message);
    write("status", "");
    $("start").disabled = false;
  }
}

form.addEventListener("change", follow);
form.addEventListener("submit", start);
send("preview")
  .then(async (response) => draw(await response.json()))
  .catch((error) => complain(error.message));
