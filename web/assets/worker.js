// The service worker. Everything comes from the server while it answers. When it does not, pages come
// from the copies that `phone.js` has kept. It also shows pushed alarms.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

const WAIT_FOR_SERVER = 8000;
const SCRIPTS = ["main", "live", "morph", "forms", "charts", "picture", "replay", "phone", "siren"];
const FILES = ["frame.css", "parts.css", "figures.css", "icon.svg", ...SCRIPTS.map((name) => `${name}.js`)];
const PAGE_HEADERS = {
  "content-type": "text/html; charset=utf-8",
  "content-security-policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
};

/**
 * A proxy answers for a server that is down.
 * @param {Request} request
 */
async function fromServer(request) {
  const reply = await fetch(request);
  if ([502, 504].includes(reply.status)) throw new Error(reply.statusText);
  return reply;
}

/**
 * The copy of this very page serves on a slow link too.
 * @param {Request} request
 */
async function page(request) {
  const cache = await caches.open("pages");
  const [asked, kept] = [fromServer(request), await cache.match(request.url)];
  const late = new Promise((_, reject) => kept && setTimeout(reject, WAIT_FOR_SERVER));
  try {
    return /** @type {Response} */ (await Promise.race([asked, late]));
  } catch {
    if (kept) return new Response(kept.body, { headers: PAGE_HEADERS });
    return (await cache.match("/stations")) ? Response.redirect("/stations") : fetch(request);
  }
}

/**
 * @param {Request} request
 * @param {string} cacheName That of the pages is emptied at a sign-out.
 */
async function file(request, cacheName) {
  const cache = await caches.open(cacheName);
  try {
    const reply = await fromServer(new Request(request, { signal: AbortSignal.timeout(WAIT_FOR_SERVER) }));
    if (reply.ok) await cache.put(request, reply.clone());
    return reply;
  } catch {
    return (await cache.match(request, { ignoreVary: true })) ?? Response.error();
  }
}

worker.addEventListener("install", (event) => {
  worker.skipWaiting();
  event.waitUntil(caches.open("files").then((cache) => cache.addAll(FILES.map((name) => `/static/${name}`))));
});

worker.addEventListener("activate", (event) => event.waitUntil(worker.clients.claim()));

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  const { pathname } = new URL(request.url);
  if (request.method !== "GET") return;
  if (request.mode === "navigate" && !pathname.startsWith("/api/")) event.respondWith(page(request));
  else if (pathname.startsWith("/static/")) event.respondWith(file(request, "files"));
  else if (pathname === "/api/v1/site-plan" && request.destination === "image") event.respondWith(file(request, "pages"));
});

worker.addEventListener("push", (event) => {
  const { id, title, text, event: kind, incident, acknowledge } = event.data?.json() ?? {};
  const wantsAnswer = kind === "raised" || kind === "escalated";
  const options = {
    body: text,
    icon: "/static/icon-192.png",
    // A later message about an incident takes the place of the earlier.
    tag: String(incident ?? id),
    renotify: wantsAnswer,
    requireInteraction: wantsAnswer,
    data: incident,
    actions: wantsAnswer && acknowledge ? [{ action: "acknowledge", title: acknowledge }] : [],
  };
  event.waitUntil(worker.registration.showNotification(title, options));
});

/** @param {NotificationEvent} event */
async function answer({ action, notification }) {
  notification.close();
  if (action === "acknowledge") {
    const request = { method: "POST", headers: { "content-type": "application/json" }, body: "{}" };
    const reply = await fetch(`/api/v1/incidents/${notification.data}/acknowledge`, request).catch(() => undefined);
    if (reply?.ok) return;
  }
  await worker.clients.openWindow(notification.data ? `/incident?id=${notification.data}` : "/alarms");
}

worker.addEventListener("notificationclick", (event) => event.waitUntil(answer(event)));
