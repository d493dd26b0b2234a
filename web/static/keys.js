// Keyboard shortcuts. None decides by itself: a and r only move to the button.
import { byId } from "./redraw.js";

function move(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const at = rows.findIndex((row) => row.closest("li").contains(document.activeElement));
  rows[at < 0 ? 0 : at + by]?.focus();
}

const shortcuts = new Map(Object.entries({
  j: () => move(1),
  k: () => move(-1),
  x: () => document.activeElement.closest("li")?.querySelector("[type=checkbox]")?.click(),
  a: () => byId("approve")?.focus(),
  r: () => byId("reject")?.focus(),
  c: () => byId("comment")?.focus(),
  n: () => location.assign(byId("next")?.href ?? "/next"),
  i: () => location.assign("/"),
  "/": () => byId("search")?.focus(),
  "?": () => byId("keys").showModal(),
}));

// Typing lasts until the reviewer ends it. If a redraw takes their field away, the rest of the sentence is no shortcut.
let typing = false;
function noteTyping() {
  typing = document.activeElement.matches("textarea, select, input:not([type=checkbox], [type=radio])");
}
noteTyping();
for (const use of ["focusin", "click"]) document.addEventListener(use, noteTyping);

// Only Enter decides: any sentence may have a space after an a or an r.
for (const stroke of ["keydown", "keyup"]) {
  document.addEventListener(stroke, (event) => {
    if (event.key === " " && event.target.matches("#approve, #reject")) event.preventDefault();
  });
}

document.addEventListener("keydown", (event) => {
  if (typing && event.key === "Escape") {
    event.target.blur();
    typing = false;
  }
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !shortcuts.has(event.key)) return;
  event.preventDefault();
  shortcuts.get(event.key)();
});
