// Keeps a page up to date, loads results on demand, and moves through grids by key.
// Every page works without it. It writes no markup: all of that is the server's.
"use strict";

const content = document.getElementById("content");
const toggle = document.getElementById("live");
const offline = document.getElementById("offline");
const time = document.getElementById("time");
const page = { ...document.body.dataset };
const stop = document.getElementById("stop");
let paused = false, busy = false, stopped = false, timer;

// get resolves with the finished request, whose status is 0 if it failed.
function get(url, tag) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", url);
    request.responseType = "document";
    request.overrideMimeType("text/html"); // a 304 has no type, and would be read as XML
    // The past takes as long as its log is.
    request.timeout = document.getElementById("past") ? 0 : 30000;
    request.setRequestHeader("Ledger-Refresh", "1");
    if (tag) request.setRequestHeader("If-None-Match", tag);
    request.onloadend = () => resolve(request);
    request.send();
  });
}

// A page asks again and again rather than hold a stream: that survives any restart
// and proxy, and leaves the browser's six connections to other tabs.
async function refresh(asked) {
  if (busy || (asked !== true && (paused || document.hidden || !Number(page.every)))) return;
  busy = true;
  const began = performance.now();
  const address = location.href;
  const { status, response } = await get(address, page.tag);
  const fresh = response?.getElementById("content");
  busy = false;
  if (address !== location.href) return refresh(true);
  if (status === 401 || (fresh && "signedIn" in response.body.dataset && !toggle)) return location.reload();
  // What was shown stays through an outage, and is marked as old.
  const lost = status !== 304 && (!fresh || status >= 429);
  offline.textContent = lost ? `Not up to date. ${response?.querySelector("#problem .sentence")?.textContent ?? "The server does not answer"}. Trying again…` : "";
  offline.hidden = !lost || (Boolean(fresh) && Boolean(document.getElementById("problem")));
  if (fresh && !lost && (!paused || asked === true)) {
    patch(content, fresh);
    if (time && !time.open) patch(time, response.getElementById("time"));
    document.title = response.title;
    Object.assign(page, response.body.dataset);
    loadOpened();
  }
  // A page that is slow to make is asked for less often.
  schedule(Math.min(3 * (performance.now() - began), 10000));
}

function schedule(atLeast = 0) {
  clearTimeout(timer);
  timer = setTimeout(refresh, Math.max(Number(page.every), atLeast));
  if (!toggle) return;
  toggle.hidden = !Number(page.every);
  toggle.textContent = paused ? "Paused" : offline.hidden ? "Live" : "Offline";
  toggle.className = toggle.textContent.toLowerCase();
}

// patch makes one node like another, and keeps what the user has opened, typed,
// focused or loaded.
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || (old.nodeName === "FORM" && content.contains(old))) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  // A result that is shown stays, also when its group gets another first minion.
  if (old.dataset.source && old.querySelector(".result") && (old.dataset.source !== fresh.dataset.source || fresh.querySelector("[data-load]"))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  const known = new Map();
  for (const node of [...old.children].filter((node) => node.id)) {
    if (ids.has(node.id)) known.set(node.id, node);
    else node.remove();
  }
  let at = old.firstChild;
  for (const node of wanted) {
    const match = node.id ? known.get(node.id) : at && !at.id && at.nodeName === node.nodeName && at;
    if (!match) {
      old.insertBefore(node, at);
      continue;
    }
    // Moving a node would take its focus, so what has no id makes way.
    while (at !== match && !at.id) at = remove(at);
    if (at === match) at = at.nextSibling;
    else old.insertBefore(match, at);
    patch(match, node);
  }
  while (at) at = remove(at);
}

function remove(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

async function load(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const results = (await get(link.href)).response?.getElementById("results");
  if (results) {
    const focused = document.activeElement === link, holder = link.parentNode;
    link.replaceWith(...results.children);
    if (focused) holder.querySelector("a")?.focus();
    searchOn();
  } else {
    link.ariaBusy = null;
    link.textContent = "It could not be loaded. Open it by itself";
    link.dataset.load = "failed";
  }
}

function loadOpened() {
  document.querySelectorAll("details[open] [data-load=open]").forEach(load);
}

// A search goes on part by part, until its page is full or it is stopped.
function searchOn() {
  const next = document.querySelector("[data-load=on]");
  if (stop) stop.hidden = !next || stopped;
  if (next && !stopped) load(next);
}

// A box that finds rows narrows its page as one types. The address follows, so that updates keep to it.
let typing;
function narrow(event) {
  const form = event.target.closest("form.find");
  if (!form) return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    history.replaceState(null, "", `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`);
    page.tag = "";
    refresh(true);
  }, 200);
}

// A grid is one stop for Tab, and the arrow keys move among its cells.
function move(event) {
  const grid = event.target.closest("[data-cells]");
  if (!grid || !/^(Arrow|Home|End)/.test(event.key) || event.altKey || event.metaKey) return;
  const cells = [...grid.querySelectorAll("a[tabindex='-1']")].filter((cell) => cell.getClientRects().length);
  const at = cells.indexOf(event.target);
  if (at < 0 && event.target !== grid) return;
  let to = { Home: 0, End: cells.length - 1, ArrowLeft: at - 1, ArrowRight: at + 1 }[event.key];
  if (to === undefined && at >= 0) {
    const from = event.target.getBoundingClientRect(), step = event.key === "ArrowDown" ? 1 : -1;
    for (to = at + step; cells[to]; to += step) {
      const box = cells[to].getBoundingClientRect();
      if (box.bottom !== from.bottom && (box.left - from.left) * step >= -1) break;
    }
  }
  cells[at < 0 ? Math.max(to ?? 0, 0) : to]?.focus();
  event.preventDefault();
}

// A browser shows a title only to a pointer.
function readOut(event) {
  const readout = document.getElementById("readout"), cell = event.target;
  readout.hidden = event.type === "focusout" || !cell.matches("[data-cells] a[tabindex='-1']:focus-visible");
  if (!readout.hidden) readout.textContent = cell.title || cell.textContent;
}

document.addEventListener("focusin", readOut);
document.addEventListener("focusout", readOut);
time?.addEventListener("input", (event) => {
  if (event.target.type === "range") document.getElementById("chosen").textContent = event.target.value;
});
document.addEventListener("toggle", loadOpened, true);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("keydown", (event) => {
  const menu = document.querySelector(".menu[open]");
  if (event.key !== "Escape" || !menu) return move(event);
  menu.open = false;
  menu.querySelector("summary").focus();
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-load=click], [data-load=open], [data-load=on]");
  if (!event.target.closest(".menu")) document.querySelector(".menu[open]")?.removeAttribute("open");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  stopped = false;
  load(link);
});
stop?.addEventListener("click", () => (stopped = stop.hidden = true));
document.addEventListener("input", narrow);
// A page that one comes back to has what was typed to leave it, and the list from before that.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  for (const form of document.querySelectorAll("form:not(.find)")) form.reset();
  const query = new URLSearchParams(location.search);
  for (const box of document.querySelectorAll(".find [type=search]")) box.value = query.get(box.name) ?? "";
  refresh();
});
toggle?.addEventListener("click", () => {
  paused = !paused;
  schedule();
});
schedule();
loadOpened();
searchOn();
