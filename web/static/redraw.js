// Replacing part of a page without disturbing whoever is using it.
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];
export const byId = (id) => document.getElementById(id);

// fetchPage returns a page as the gateway would draw it now, or nothing if it would not.
export async function fetchPage(address) {
  const answer = await fetch(address, { headers: { "Toolgate-Redraw": "1" }, redirect: "manual", signal: AbortSignal.timeout(30_000) });
  if (answer.ok) return new DOMParser().parseFromString(await answer.text(), "text/html");
}

// A tap is lost if its button is replaced between the press and the release.
let pressedAt = 0;
addEventListener("pointerdown", () => { pressedAt = Date.now(); });
for (const end of ["click", "pointercancel"]) addEventListener(end, () => { pressedAt = 0; });

// A data-steady button that has just appeared, moved or been uncovered takes no tap
// for a moment: that tap was meant for whatever was there before.
export function holdingSteady(change) {
  const place = (button) => JSON.stringify([button, document.querySelector("#pauses [open] .card")].map((box) => box?.getBoundingClientRect()));
  const was = new Map(all("[data-steady]:not(.moved)").map((button) => [button.id, place(button)]));
  change();
  for (const button of all("[data-steady]:not(.moved)").filter((button) => was.get(button.id) !== place(button))) {
    button.classList.add("moved");
    setTimeout(() => button.classList.remove("moved"), 800);
  }
}

// redraw replaces a part with its twin in a fresh page, and keeps what the reviewer has typed, chosen
// and opened. It gives up if, at the last moment, tooLate says to.
export async function redraw(part, page, tooLate) {
  const fresh = page?.getElementById(part.id);
  while (Date.now() - pressedAt < 1000) await new Promise((wake) => setTimeout(wake, 50));
  if (!fresh || await tooLate?.()) return;
  const focused = document.activeElement;
  for (const next of all("input[id], textarea[id], select[id], details[id]", fresh)) {
    const old = byId(next.id);
    // What is data-of one version of the page's subject does not pass to another.
    if (old?.tagName !== next.tagName || old.dataset.of !== next.dataset.of) continue;
    if (next.tagName === "DETAILS") next.open = old.open;
    else if (next.matches("[type=checkbox], [type=radio]")) next.checked = old.checked;
    else next.value = old.value;
  }
  const caret = [focused.selectionStart, focused.selectionEnd];
  const scrolled = all("[tabindex='0']", part).map((box) => box.scrollTop);
  holdingSteady(() => {
    part.replaceChildren(...fresh.childNodes);
    part.className = fresh.className;
  });
  all("[tabindex='0']", part).forEach((box, i) => { box.scrollTop = scrolled[i] ?? 0; });
  part.dataset.version = fresh.dataset.version;
  const again = focused.id && byId(focused.id);
  if (again && again !== focused) {
    again.focus({ preventScroll: true });
    if (caret[0] != null) again.setSelectionRange(...caret);
  }
}
