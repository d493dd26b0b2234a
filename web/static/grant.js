// Keeps the sentence of what a grant covers in step with the terms that the reviewer chooses.
import { byId, fetchPage, redraw } from "./redraw.js";

// The terms as a query. They are empty unless a grant is ticked.
function terms() {
  if (!byId("grant-wanted")?.checked) return "";
  return String(new URLSearchParams([...new FormData(byId("decision"))].filter(([name]) => name.startsWith("grant."))));
}

let waiting, asking, timer;

// showCover fetches the sentence if the terms, or the count of what waits, are not those that it was drawn for.
export async function showCover(nowWaiting = waiting) {
  waiting = nowWaiting;
  const cover = byId("cover"), asked = terms(), version = `${asked} ${waiting}`;
  if (!asked || cover.dataset.version === version || asking === version) return;
  asking = version;
  const page = await fetchPage(`${cover.dataset.from}?${asked}`).catch(() => {}); // the next look tries again
  if (asking === version) asking = undefined;
  const fresh = page?.getElementById("cover");
  if (!fresh) return;
  fresh.dataset.version = version;
  await redraw(cover, page, () => terms() !== asked || !cover.isConnected);
}

// The old sentence and its button go at once, so that they are never beside terms that they do not describe.
document.addEventListener("input", (event) => {
  if (!event.target.closest("#grant")) return;
  const cover = byId("cover");
  cover.replaceChildren(Object.assign(document.createElement("p"), { className: "muted", textContent: "Working out what it covers…" }));
  delete cover.dataset.version;
  if (event.target.id === "grant-wanted") cover.scrollIntoView({ block: "nearest" });
  clearTimeout(timer);
  timer = setTimeout(showCover, 200);
});
