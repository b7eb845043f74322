// Keeps an open page fresh, and says so when it cannot. The server decides how everything looks, and
// when: it holds each request for a moment, and then answers with the parts marked `data-live`.

import { morph } from "./morph.js";

const GIVE_UP_AFTER = 12_000;
const RETRY_AFTER = 1000;
// A browser has few connections to one server, and a hidden tab must not keep one.
const WHILE_HIDDEN = 5000;
const HOUR = 3_600_000;

let request = new AbortController();
let heardAt = Date.now();
let slowPartsAt = Date.now();
let pace = 1;
let busy = 0;

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {boolean} isOffline */
function showOffline(isOffline) {
  document.getElementById("offline")?.toggleAttribute("hidden", !isOffline);
  document.body.classList.toggle("offline", isOffline);
  if (isOffline) showAges();
}

function showAges() {
  const format = new Intl.RelativeTimeFormat(document.documentElement.lang, { style: "short" });
  document.getElementById("heard-ago")?.setAttribute("data-ago", document.getElementById("heard")?.dataset.time ?? "");
  for (const element of document.querySelectorAll("[data-ago]")) {
    const seconds = Math.max(1, (Date.now() - Number(element.getAttribute("data-ago"))) / 1000);
    /** @type {[Intl.RelativeTimeFormatUnit, number][]} */
    const units = [["day", 86_400], ["hour", 3600], ["minute", 60]];
    const [unit, size] = units.find(([, size]) => seconds >= 2 * size) ?? ["second", 1];
    element.textContent = format.format(-Math.round(seconds / size), unit);
  }
}

/**
 * @param {string} address
 * @param {Record<string, string>} headers
 */
async function load(address, headers) {
  request.abort();
  request = new AbortController();
  const signal = AbortSignal.any([request.signal, AbortSignal.timeout(GIVE_UP_AFTER)]);
  const reply = await fetch(address, { headers, signal });
  if (reply.status === 401) location.reload();
  if (!reply.ok) throw new Error(reply.statusText);
  pace = Number(reply.headers.get("airshed-pace") ?? pace);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

/** @param {Document} page */
function showLiveParts(page) {
  const seriesCount = () => document.querySelectorAll("#values .value").length;
  const before = seriesCount();
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    if (part) morph(part, fresh);
  }
  // A new series needs its chart.
  if (seriesCount() !== before) slowPartsAt = 0;
  heardAt = Date.now();
  showOffline(false);
  document.dispatchEvent(new Event("refreshed"));
}

/** At once, as after a change of the address. */
export async function refreshLiveParts() {
  showLiveParts(await load(location.href, {}));
}

/** All of it, as after a form was sent. */
export async function refreshPage() {
  const page = await load(location.href, {});
  const [content, fresh] = [document, page].map((own) => own.getElementById("content"));
  if (content && fresh) morph(content, fresh);
  if (document.activeElement === document.body) content?.focus({ preventScroll: true });
  showLiveParts(page);
}

/** @param {boolean} isWholePage Or else only the bar of alarms. */
async function follow(isWholePage) {
  for (;;) {
    const every = Number(document.querySelector("[data-every]")?.getAttribute("data-every") ?? Infinity);
    const isDue = slowPartsAt === 0 || Date.now() - slowPartsAt > 1000 * every * pace;
    try {
      const page = await load(isWholePage ? location.href : "/pulse", { "airshed-refresh": isDue ? "all" : "live" });
      if (isDue) slowPartsAt = Date.now();
      showLiveParts(page);
      if (document.hidden) await pause(WHILE_HIDDEN);
    } catch (error) {
      if (!(error instanceof DOMException && error.name === "AbortError")) showOffline(true);
      await pause(RETRY_AFTER);
    }
    while (busy > 0) await pause(RETRY_AFTER / 10);
  }
}

/**
 * Runs a refresh that the next one must not break off.
 * @param {() => Promise<void>} refresh
 */
export async function undisturbed(refresh) {
  busy += 1;
  await refresh().catch(() => {});
  busy -= 1;
}

function stayOnTheWall() {
  const stay = () => fetch("/stay-signed-in", { method: "POST" }).catch(() => {});
  const keepAwake = () => navigator.wakeLock?.request().catch(() => {});
  stay();
  keepAwake();
  setInterval(stay, HOUR);
  document.addEventListener("visibilitychange", keepAwake);
}

const followed = document.getElementById("content")?.dataset.follow;
if (followed) {
  document.body.classList.add("watched");
  // A copy that was kept for offline use starts out that way.
  if (document.body.classList.contains("offline")) {
    heardAt = 0;
    slowPartsAt = 0;
  }
  // A tab that wakes from sleep must not pass for live until it has heard again.
  const watch = () => Date.now() - heardAt > GIVE_UP_AFTER + WHILE_HIDDEN && !document.hidden && showOffline(true);
  watch();
  setInterval(watch, 1000);
  document.addEventListener("visibilitychange", watch);
  follow(followed === "page");
  if (document.body.classList.contains("wall")) stayOnTheWall();
} else if (document.body.classList.contains("public")) {
  setTimeout(() => location.reload(), HOUR / 12);
}
