// The installed app: it keeps the last pages for `worker.js` to show offline, and subscribes to alarms.

const KEPT_PATHS = ["/", "/stations", "/station", "/alarms", "/incident", "/visit", "/fleet", "/wall"];
const MOST_KEPT = 60;
const KEEP_EVERY = 15_000;
const LIST_EVERY = 300_000;

let keptAt = 0;

/**
 * @param {string} address
 * @param {Document} page
 */
async function keep(address, page) {
  const copy = /** @type {HTMLElement} */ (page.documentElement.cloneNode(true));
  copy.querySelector("body")?.classList.add("offline");
  copy.querySelector("#offline")?.removeAttribute("hidden");
  for (const passing of copy.querySelectorAll(".over, .selection-menu, .result > *")) passing.remove();
  copy.querySelector("#toast")?.replaceChildren();
  const cache = await caches.open("pages");
  await cache.put(address, new Response(`<!DOCTYPE html>${copy.outerHTML}`));
  for (const old of (await cache.keys()).slice(0, -MOST_KEPT)) await cache.delete(old);
}

/** So that a station that was never opened has its last values too. */
async function keepStationList() {
  if (Date.now() - Number(localStorage.getItem("listed")) < LIST_EVERY) return;
  localStorage.setItem("listed", String(Date.now()));
  const reply = await fetch("/stations");
  if (reply.ok) await keep("/stations", new DOMParser().parseFromString(await reply.text(), "text/html"));
}

function keepThisPage() {
  keptAt = Date.now();
  const isKept = KEPT_PATHS.includes(location.pathname) && !document.body.classList.contains("offline");
  // A full disk only costs the offline copy.
  if (isKept) Promise.all([keep(location.href, document), keepStationList()]).catch(() => {});
}

/**
 * This browser's push subscription, as the API takes it.
 * @param {string} refusal What to say if there can be none.
 */
export async function subscribe(refusal) {
  try {
    if ((await Notification.requestPermission()) !== "granted") throw new Error();
    const { pushManager } = await navigator.serviceWorker.ready;
    const { key } = await (await fetch("/api/v1/me/phones")).json();
    return (await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key })).toJSON();
  } catch {
    throw new Error(refusal);
  }
}

if ("serviceWorker" in navigator && document.getElementById("content")) {
  navigator.serviceWorker.register("/worker.js").catch(() => {});
  keepThisPage();
  document.addEventListener("refreshed", () => Date.now() - keptAt > KEEP_EVERY && keepThisPage());
  document.addEventListener("visibilitychange", keepThisPage);
} else if ("caches" in window && document.body.classList.contains("lone")) {
  // Whoever was here has been signed out.
  caches.delete("pages");
  localStorage.removeItem("listed");
}
