// Sends forms to the API. `parts/form.rs` says what their attributes mean.

import { refreshPage, undisturbed } from "./live.js";
import { subscribe } from "./phone.js";

const TOAST_FOR = 6000;
let toastTimer = 0;

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/** @param {Element} within */
const controlsOf = (within) => /** @type {Control[]} */ ([...within.querySelectorAll("input, select, textarea")]);

/**
 * `undefined` if it is not to be sent.
 * @param {Control} control
 */
function sentValue(control) {
  const { value, type, dataset } = control;
  if (control instanceof HTMLInputElement && type === "checkbox") {
    return "many" in dataset ? (control.checked ? value : undefined) : control.checked;
  }
  if (value.trim() === "") return undefined;
  if (type === "number") return Number(value);
  if (type === "password" || type === "textarea") return value;
  if (type !== "datetime-local") return value.trim();
  // The box shows only minutes, and cannot tell the two passes of an hour that autumn repeats.
  const isUntouched = dataset.exact && value === control.getAttribute("value");
  return isUntouched ? Number(dataset.exact) : `${value}[${document.documentElement.dataset.zone}]`;
}

/**
 * @param {HTMLFormElement} form
 * @param {boolean} onlyChanges
 */
function bodyOf(form, onlyChanges) {
  const body = JSON.parse(form.dataset.base ?? "{}");
  for (const control of controlsOf(form)) {
    const value = sentValue(control);
    const isSkipped = onlyChanges && control.value === control.getAttribute("value");
    if (control.disabled || control.name.startsWith("_") || value === undefined || isSkipped) continue;
    const path = control.name.split(".");
    let holder = body;
    for (const [at, key] of path.slice(0, -1).entries()) {
      if (!Object.hasOwn(holder, key)) holder[key] = /^\d+$/.test(path[at + 1]) ? [] : {};
      holder = holder[key];
    }
    const key = path[path.length - 1];
    holder[key] = "many" in control.dataset ? [...(holder[key] ?? []), value] : value;
  }
  return body;
}

/**
 * A form with a file sends that as the body, and its other fields in the address.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const fields = bodyOf(form, button?.hasAttribute("data-only-changes") ?? false);
  if (button?.dataset.subscribe) Object.assign(fields, await subscribe(button.dataset.subscribe));
  const action = button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const path = action.replace(/\{(\w+)\}/g, (_, name) => {
    const part = encodeURIComponent(fields[name]);
    delete fields[name];
    return part;
  });
  const [address, method] = [new URL(path, location.href), button?.dataset.method ?? form.dataset.method];
  const picker = form.querySelector("input[type=file]");
  const headers = { "content-type": "application/json", ...(button?.hasAttribute("data-new") && { "if-none-match": "*" }) };
  let request = { method, headers, body: /** @type {BodyInit} */ (JSON.stringify(fields)) };
  if (picker || button?.hasAttribute("data-as-parameters")) {
    const file = picker instanceof HTMLInputElement ? picker.files?.[0] : undefined;
    if (file && address.pathname.includes("/import")) fields.name = file.name;
    for (const [name, values] of Object.entries(fields)) {
      for (const value of [values].flat()) address.searchParams.append(name, value);
    }
    request = { method, headers: { "content-type": "application/octet-stream" }, body: file ?? "" };
  }
  return fetch(address, request).catch(() => Promise.reject(new Error(document.body.dataset.unreachable)));
}

/** @param {string} text */
function toast(text) {
  const element = document.getElementById("toast");
  if (!element) return;
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), TOAST_FOR);
}

/**
 * @param {HTMLFormElement} form
 * @param {Record<string, unknown>} answer
 * @param {HTMLElement | null} button
 */
async function finish(form, answer, button) {
  /** @param {string} template */
  const fill = (template) => template.replace(/\{(\w+)\}/g, (_, name) => String(answer[name] ?? ""));
  const [done, secret] = [fill(form.dataset.done ?? ""), fill(form.dataset.secret ?? "")];
  const next = button?.dataset.next ?? form.dataset.next;
  if (next) {
    sessionStorage.setItem("done", button?.dataset.next ? "" : done);
    return location.assign(fill(next));
  }
  form.reset();
  delete form.dataset.edited;
  form.querySelector(":scope > .result")?.replaceChildren();
  if (form.parentElement instanceof HTMLDetailsElement) form.parentElement.open = false;
  await undisturbed(refreshPage);
  const card = document.getElementById("secret-card");
  if (!secret || !card) return toast(done);
  card.children[0].textContent = done;
  card.children[1].textContent = secret;
  card.hidden = false;
  card.scrollIntoView({ block: "nearest" });
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function submit(form, button) {
  const result = form.querySelector(":scope > .result");
  try {
    const reply = await send(form, button);
    if (reply.status === 401) return location.reload();
    if (reply.ok && reply.headers.get("content-type")?.startsWith("text/html")) {
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      return result?.replaceChildren(...page.body.childNodes);
    }
    const answer = await reply.json().catch(() => ({}));
    if (reply.ok && answer.state !== "failed") return await finish(form, answer, button);
    const cause = String(answer.message ?? answer.cause ?? `HTTP ${reply.status}`);
    const said = await fetch(`/sentence?${new URLSearchParams({ of: cause })}`).catch(() => undefined);
    throw new Error(said?.ok ? await said.text() : cause);
  } catch (error) {
    const textContent = error instanceof Error ? error.message : String(error);
    result?.replaceChildren(Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent }));
    // The remedy may lie in a drawer.
    for (const drawer of form.querySelectorAll("details")) drawer.open = true;
    result?.scrollIntoView({ block: "nearest" });
  }
}

function showWhatApplies() {
  for (const part of document.querySelectorAll("[data-when]")) {
    const [name, values] = (part.getAttribute("data-when") ?? "").split("=");
    const other = controlsOf(part.closest("form") ?? part).find((control) => control.name === name);
    part.toggleAttribute("hidden", !values.split(" ").includes(other && !other.disabled ? other.value : ""));
    for (const control of controlsOf(part)) control.disabled = control.closest("[data-when][hidden]") !== null;
  }
}

/** @param {HTMLInputElement} input */
function suggestionFor(input) {
  const [text, options] = [input.value.trim(), [...(input.list?.options ?? [])]];
  const named = options.filter((own) => own.label === text);
  return options.find((own) => own.value === text) ?? (named.length === 1 ? named[0] : undefined);
}

/** @param {HTMLInputElement} input */
function addChip(input) {
  const [text, option] = [input.value.trim(), suggestionFor(input)];
  const box = Object.assign(document.createElement("input"), { type: "checkbox", name: input.name, checked: true });
  box.value = option?.value ?? text;
  box.dataset.many = "";
  const chip = Object.assign(document.createElement("label"), { className: "chip" });
  chip.append(box, Object.assign(document.createElement("span"), { textContent: option?.label || text }));
  input.before(chip);
  input.value = "";
}

/** @param {EventTarget | null} target */
const filledChipBox = (target) => (target instanceof HTMLInputElement && "chips" in target.dataset && target.value.trim() ? target : null);

/**
 * People type the name that they see, and the API wants the id.
 * @param {HTMLFormElement} form
 */
function nameStationsById(form) {
  for (const input of form.querySelectorAll("input[list=stations]")) {
    if (input instanceof HTMLInputElement) input.value = suggestionFor(input)?.value ?? input.value;
  }
}

/** @param {HTMLFormElement} form */
const contentsOf = (form) => JSON.stringify([bodyOf(form, false), controlsOf(form).map((own) => own.value)]);

/**
 * A preview must be of what the form now says.
 * @param {HTMLFormElement} form
 */
function keepPreviewTrue(form) {
  const button = form.querySelector("button[data-on-change]");
  const isOld = form.dataset.previewed !== contentsOf(form);
  if (button instanceof HTMLElement && isOld && form.checkValidity()) form.requestSubmit(button);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement)) return;
  nameStationsById(form);
  if (!form.dataset.method) return;
  event.preventDefault();
  if (form.ariaBusy === "true" || (form.dataset.question && !confirm(form.dataset.question))) return;
  if (event.submitter?.hasAttribute("data-on-change")) form.dataset.previewed = contentsOf(form);
  form.ariaBusy = "true";
  await submit(form, event.submitter);
  form.ariaBusy = "false";
  keepPreviewTrue(form);
});

document.addEventListener("change", ({ target }) => {
  showWhatApplies();
  const form = target instanceof Element ? target.closest("form") : null;
  if (form) keepPreviewTrue(form);
});

document.addEventListener("keydown", (event) => {
  const input = filledChipBox(event.target);
  if (!input || event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  addChip(input);
});

document.addEventListener("input", (event) => {
  if (event.target instanceof Element) event.target.closest("form")?.setAttribute("data-edited", "");
  const input = filledChipBox(event.target);
  const isPicked = !(event instanceof InputEvent) || event.inputType === "insertReplacementText";
  if (input && isPicked) addChip(input);
});

document.addEventListener("refreshed", showWhatApplies);
showWhatApplies();
toast(sessionStorage.getItem("done") ?? "");
sessionStorage.removeItem("done");
