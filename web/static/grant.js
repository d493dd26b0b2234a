// Keeps the sentence of what a grant covers in step with the terms that the reviewer chooses.
import { byId, fetchPage, redraw } from "./redraw.js";

// The terms as a query. They are empty unless a grant is ticked.
function terms() {
  if (!byId("grant-wanted")?.checked) return "";
  return String(new URLSearchParams([...new FormData(byId("decision"))].filter(([name]) => name.startsWith("grant."))));
}

// showCover fetches the sentence, and draws it if it has changed. It is fetched at every look, since the
// count of what it would release depends on each hold, on budgets and on the config.
export async function showCover() {
  const cover = byId("cover"), asked = terms();
  if (!asked || document.hidden) return;
  const page = await fetchPage(`${cover.dataset.from}?${asked}`).catch(() => {}); // the next look tries again
  const isDrawn = () => page.getElementById("cover").dataset.version === cover.dataset.version;
  await redraw(cover, page, () => terms() !== asked || !cover.isConnected || isDrawn());
}

let timer;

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
