// Keeps an open page fresh. The server decides how everything looks: when the stream tells of new
// readings, the page is fetched again and the parts marked `data-live` are brought up to date.

const LEAST_BETWEEN_REFRESHES = 1000;
// Ages and silence change even when no reading comes.
const MOST_BETWEEN_REFRESHES = 5000;
const GIVE_UP_AFTER = 10000;

/**
 * Changes `node` in place, so that focus, hover and a click in progress survive.
 * @param {ChildNode} node
 * @param {ChildNode} fresh
 */
function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  const alike = node.nodeName === fresh.nodeName && node.childNodes.length === fresh.childNodes.length;
  if (!(alike && node instanceof Element && fresh instanceof Element)) {
    node.replaceWith(fresh);
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  const children = [...node.childNodes];
  for (const [at, child] of [...fresh.childNodes].entries()) update(children[at], child);
}

async function refresh() {
  const address = new URL(location.href);
  address.searchParams.set("refresh", "1");
  const reply = await fetch(address, { signal: AbortSignal.timeout(GIVE_UP_AFTER) });
  if (reply.status === 401) location.reload();
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    if (part) update(part, fresh);
  }
}

/** @param {boolean} offline */
function showOffline(offline) {
  document.getElementById("offline")?.toggleAttribute("hidden", !offline);
  document.body.classList.toggle("offline", offline);
}

/** @param {number} milliseconds */
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {string} address Of the stream. Without one, the page is fetched as often as it may be. */
async function follow(address) {
  /** @type {EventSource | undefined} */
  let stream;
  let wake = () => {};
  // Browsers allow few connections to one server, so a hidden tab gives its stream up.
  const connect = () => {
    if (document.hidden || !address) return stream?.close();
    if (stream && stream.readyState !== EventSource.CLOSED) return;
    stream = new EventSource(address);
    for (const event of ["open", "readings", "reset", "error"]) stream.addEventListener(event, () => wake());
  };
  document.addEventListener("visibilitychange", connect);
  let news = Promise.resolve();
  for (;;) {
    connect();
    await Promise.race([news, pause(address ? MOST_BETWEEN_REFRESHES : 0)]);
    news = new Promise((resolve) => {
      wake = resolve;
    });
    await refresh().then(
      () => showOffline(false),
      () => showOffline(true),
    );
    await pause(LEAST_BETWEEN_REFRESHES);
  }
}

const address = document.querySelector("main")?.dataset.stream;
if (address !== undefined) follow(address);
