// What the pages gain from scripts. Every decision works without them.
import "./keys.js";

const live = document.getElementById("live");
const bar = document.getElementById("pauses");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
document.documentElement.classList.add("scripts");

// Times count from when they were drawn, so a wrong clock here does not matter.
const loaded = Date.now();
const drawnAt = new WeakMap();
const age = (part) => Date.now() - (drawnAt.get(part) ?? loaded);

function span(ms) {
  const s = Math.max(0, Math.floor(ms / 1000));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} d`;
}

setInterval(() => {
  for (const part of [live, bar]) {
    for (const time of all("[data-ago]", part)) time.textContent = span(+time.dataset.ago + age(part));
    for (const time of all("[data-left]", part)) time.textContent = span(time.dataset.left - age(part));
  }
}, 1000);

function showCauses() {
  for (const mark of all("[data-first]")) mark.parentElement.scrollTop = mark.offsetTop - mark.parentElement.clientHeight / 2;
}
showCauses();

// A group's box selects the rows that are there now, never one that arrives later.
function showSelection(event) {
  if (event?.target.matches("[data-all]")) {
    for (const box of all("[name=call]", event.target.closest("section"))) box.checked = event.target.checked;
  }
  for (const box of all("[data-all]")) box.checked = all("[name=call]", box.closest("section")).every((row) => row.checked);
  const count = all("[name=call]:checked").length;
  document.getElementById("selected")?.replaceChildren(count === 1 ? "the selected call" : `the ${count} selected calls`);
}
live.addEventListener("change", showSelection);

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

// A tap is lost if its button is replaced between the press and the release.
let pressedAt = 0;
addEventListener("pointerdown", () => { pressedAt = Date.now(); });
for (const end of ["click", "pointercancel"]) addEventListener(end, () => { pressedAt = 0; });

// A data-steady button that has just appeared, moved or been uncovered takes no tap
// for a moment: that tap was meant for whatever was there before.
function holdingSteady(change) {
  const place = (button) => JSON.stringify([button, bar.querySelector("[open] .card")].map((box) => box?.getBoundingClientRect()));
  const was = new Map(all("[data-steady]:not(.moved)").map((button) => [button.id, place(button)]));
  change();
  for (const button of all("[data-steady]:not(.moved)").filter((button) => was.get(button.id) !== place(button))) {
    button.classList.add("moved");
    setTimeout(() => button.classList.remove("moved"), 800);
  }
}

// redraw replaces a part of the page, and keeps what the reviewer has typed, chosen and opened.
async function redraw(part, address) {
  const answer = await fetch(address);
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById(part.id);
  if (!answer.ok || answer.redirected) return;
  while (Date.now() - pressedAt < 1000) await sleep(50);
  const focused = document.activeElement;
  for (const next of all("input[id], textarea[id], select[id], details[id]", fresh)) {
    const old = document.getElementById(next.id);
    // A tick that is data-of one version of the page's subject does not pass to another.
    if (old?.tagName !== next.tagName || old.dataset.of !== next.dataset.of) continue;
    if (next.tagName === "DETAILS") next.open = old.open;
    else if (next.matches("[type=checkbox], [type=radio]")) next.checked = old.checked;
    else next.value = old.value;
  }
  const caret = [focused.selectionStart, focused.selectionEnd];
  holdingSteady(() => part.replaceChildren(...fresh.childNodes));
  part.className = fresh.className;
  part.dataset.version = fresh.dataset.version;
  drawnAt.set(part, Date.now());
  const again = focused.id && document.getElementById(focused.id);
  if (again && again !== focused) {
    again.focus({ preventScroll: true });
    if (caret[0] != null) again.setSelectionRange(...caret);
  }
}

// following returns a function that brings a part to a version, one drawing at a time.
function following(part, draw) {
  let wanted;
  let drawing = false;
  return async function update(version) {
    wanted = version;
    if (drawing || version === part.dataset.version) return;
    drawing = true;
    try {
      await draw();
    } finally {
      drawing = false;
    }
    if (wanted !== version) update(wanted);
  };
}

const updatePage = following(live, async () => {
  if (!live.dataset.self) return;
  await sleep(live.dataset.pace - age(live));
  await redraw(live, live.dataset.self);
  showSelection();
  showCauses();
});

// Any page has the bar, and this one is cheap to draw. Resume must still lead back here.
const updateBar = following(bar, async () => {
  await redraw(bar, "/pauses");
  for (const next of all("[name=next]", bar)) next.value = bar.dataset.here;
});

let source;

function listen() {
  // Browsers allow few connections to one host, so of hidden tabs only an inbox keeps its own.
  if (document.hidden && location.pathname !== "/") {
    source?.close();
    source = undefined;
    return;
  }
  if (source) return;
  const offline = document.getElementById("offline");
  source = new EventSource(`/events?${live.dataset.watch}`);
  source.onerror = () => {
    offline.hidden = false;
    if (source.readyState === EventSource.CLOSED) {
      source = undefined;
      setTimeout(listen, 5000);
    }
  };
  source.onmessage = (event) => {
    const { waiting, version, pauses } = JSON.parse(event.data);
    offline.hidden = true;
    Object.assign(document.getElementById("waiting"), { textContent: waiting, hidden: !waiting });
    document.title = (waiting ? `(${waiting}) ` : "") + title;
    updatePage(version);
    updateBar(pauses);
  };
}

const counted = !document.getElementById("waiting").hidden;
const title = counted ? document.title.replace(/^\(\d+\) /, "") : document.title;

document.addEventListener("visibilitychange", listen);
addEventListener("pagehide", () => { source?.close(); source = undefined; });
addEventListener("pageshow", listen);
listen();
