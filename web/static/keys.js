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

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  if (typing && event.key === "Escape") event.target.blur();
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !shortcuts.has(event.key)) return;
  event.preventDefault();
  shortcuts.get(event.key)();
});
