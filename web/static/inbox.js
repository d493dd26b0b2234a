// The inbox's list holds still while a reviewer's hand is on it.
import { all, byId, fetchPage, holdingSteady, redraw } from "./redraw.js";

const live = byId("live");
const news = byId("news"); // only the inbox has it
const ticked = () => all("#live .row :checked");

// A group's box selects the rows that are there now, never one that arrives later.
export function showSelection(event) {
  if (event?.target.matches("[data-all]")) {
    for (const box of all("[name=call]", event.target.closest("section"))) box.checked = event.target.checked;
  }
  for (const box of all("[data-all]")) box.checked = all("[name=call]", box.closest("section")).every((row) => row.checked);
  const count = all(".row:has([data-left]) [name=call]:checked").length; // a hold that has ended has no time left
  byId("selected")?.replaceChildren(count === 1 ? "the selected call" : `the ${count} selected calls`);
}
live.addEventListener("change", showSelection);
addEventListener("pageshow", () => showSelection());
showSelection();

let movedAt = 0;
for (const use of ["pointermove", "pointerdown", "keydown", "wheel"]) addEventListener(use, () => { movedAt = Date.now(); }, { passive: true });

const inUse = () => news && live.querySelector(".row") && (
  live.querySelector(":checked:is(input)") ||
  !document.hidden && (Date.now() - movedAt < 3000 || live.querySelector(".list:hover, .list :focus")));

function offer(what) {
  holdingSteady(() => Object.assign(news, { textContent: `${what}. Show`, hidden: false }));
}

// holdsBackWarnings reports whether a change to the warnings must wait, as it would move the list. It then offers it.
export function holdsBackWarnings() {
  if (inUse()) offer("The warnings have changed");
  else if (news) news.hidden = true;
  return Boolean(inUse());
}

let patchedTo;
let drawnWith = +byId("waiting").textContent;

// holdsStill reports whether the list must stay as it is. It then brings each row's status up to date
// where it stands, and offers the rest.
export async function holdsStill(version, waiting) {
  if (!news) return false;
  if (!inUse()) {
    news.hidden = true;
    drawnWith = waiting;
    return false;
  }
  if (version === patchedTo) return true;
  const ids = all("[data-call]", live).slice(0, 150).map((status) => status.dataset.call);
  const rows = await fetchPage(`/rows?${new URLSearchParams({ calls: ids.join(" ") })}`);
  for (const status of rows ? all("[data-call]", rows) : []) byId(status.id)?.replaceWith(status);
  showSelection();
  offer(waiting > drawnWith ? `${waiting - drawnWith} more waiting` : "The inbox has changed");
  patchedTo = rows && version;
  return true;
}

news?.addEventListener("click", async () => {
  const address = new URL(live.dataset.self, location);
  const longest = all("[data-group]", live).find((group) => all(".row", group).length > 5);
  if (longest) address.searchParams.set("long", longest.dataset.group);
  const before = ticked().length;
  const fresh = await fetchPage(address);
  for (const part of [byId("warnings"), live]) await redraw(part, fresh);
  const lost = before - ticked().length;
  Object.assign(byId("dropped"), { hidden: !lost, textContent: `${lost} of the ${before} calls that you had selected ${lost === 1 ? "is" : "are"} no longer in this list.` });
  news.hidden = true;
  drawnWith = +byId("waiting").textContent;
  showSelection();
});
