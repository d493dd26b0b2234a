// What the pages gain from scripts. Every decision works without them.
import "./keys.js";
import { all, byId, fetchPage, redraw } from "./redraw.js";
import { showCover } from "./grant.js";
import { holdsBackWarnings, holdsStill, showSelection } from "./inbox.js";

const live = byId("live");
const bar = byId("pauses");
document.documentElement.classList.add("scripts");

// This page answers a form that was refused. A reload then fetches it, and does not send the form again.
if ("posted" in live.dataset) history.replaceState(null, "", live.dataset.self);

function span(ms) {
  const s = Math.max(0, Math.floor(ms / 1000));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} d`;
}

// Times count from when they were drawn, so a wrong clock here does not matter.
const drawnAt = new WeakMap();
function tick() {
  for (const time of all("[data-ago], [data-left]")) {
    if (!drawnAt.has(time)) drawnAt.set(time, Date.now());
    const age = Date.now() - drawnAt.get(time);
    time.textContent = span("ago" in time.dataset ? +time.dataset.ago + age : time.dataset.left - age);
  }
}
tick();
setInterval(tick, 1000);

let lastDrawn = Date.now();
const standing = () => live.querySelector(".standing")?.textContent;

async function updatePage({ version, waiting }) {
  if (!live.dataset.version || version === live.dataset.version || Date.now() - lastDrawn < live.dataset.pace) return;
  if (await holdsStill(version, waiting)) return;
  const stood = standing();
  await redraw(live, await fetchPage(live.dataset.self), () => holdsStill(version, waiting));
  // What was to follow from the reviewer's action may no longer be so once the call or saga has moved on.
  if (standing() !== stood) for (const notice of all("#notices > .good:not(.lasting)")) notice.classList.add("outdated");
  lastDrawn = Date.now();
  showSelection();
}

// Any page has the bar and the warnings, and this one is cheap to draw. Resume must still lead back here.
async function updateFrame({ pauses, warnings }) {
  if (bar.dataset.version !== pauses) await redraw(bar, await fetchPage("/pauses"));
  for (const next of all("[name=next]", bar)) next.value = bar.dataset.here;
  const banners = byId("warnings");
  if (banners.dataset.version !== warnings && !holdsBackWarnings()) await redraw(banners, await fetchPage("/pauses"), holdsBackWarnings);
}

const title = byId("waiting").hidden ? document.title : document.title.replace(/^\(\d+\) /, "");

// look asks the gateway what has changed, and returns the id of the notice that says why it could not.
async function look() {
  const answer = await fetch(`/events?${live.dataset.watch}`, { signal: AbortSignal.timeout(10_000) });
  if (!answer.ok) return { 401: "signed-out", 404: "gone" }[answer.status] ?? "offline";
  const event = JSON.parse((await answer.text()).split("data: ")[1]);
  Object.assign(byId("waiting"), { textContent: event.waiting, hidden: !event.waiting });
  document.title = (event.waiting ? `(${event.waiting}) ` : "") + title;
  await updateFrame(event);
  await updatePage(event);
  await showCover();
}

let wake;
document.addEventListener("visibilitychange", () => wake?.());

// No request stays open, so any number of tabs can share the few connections that a browser allows.
async function follow() {
  for (;;) {
    const began = Date.now();
    const trouble = await look().catch(() => "offline");
    for (const notice of all("#trouble > *")) notice.hidden = notice.id !== trouble;
    const pause = Math.max(document.hidden ? 5000 : 700, Math.min(5 * (Date.now() - began), 5000));
    await new Promise((resolve) => { wake = resolve; setTimeout(resolve, pause); });
  }
}
follow();
