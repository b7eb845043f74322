// Saves a chart as a PNG file: each of its drawings and texts is painted where it lies on the page.

const SHARPNESS = 2;
/** Room for labels that hang over a drawing's edge. */
const OVERHANG = 64;
const PAINTS = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-dasharray", "stroke-linecap", "stroke-linejoin", "paint-order", "opacity", "vector-effect", "display", "font-family", "font-size", "font-weight"];

/**
 * As an image, which knows nothing of the page's style sheets.
 * @param {SVGSVGElement} svg
 */
async function imageOf(svg) {
  const { width, height } = svg.getBoundingClientRect();
  const copy = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
  const originals = [svg, ...svg.querySelectorAll("*")];
  for (const [at, element] of [copy, ...copy.querySelectorAll("*")].entries()) {
    const style = getComputedStyle(originals[at]);
    for (const name of PAINTS) element.setAttribute(name, style.getPropertyValue(name));
  }
  const outer = document.createElementNS(svg.namespaceURI, "svg");
  const place = { x: OVERHANG, y: OVERHANG, width, height, overflow: "visible" };
  for (const [name, value] of Object.entries(place)) copy.setAttribute(name, String(value));
  outer.setAttribute("width", String(width + 2 * OVERHANG));
  outer.setAttribute("height", String(height + 2 * OVERHANG));
  outer.append(copy);
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(outer))}`;
  await image.decode();
  return image;
}

/** @param {Element} figure */
async function save(figure) {
  const frame = figure.getBoundingClientRect();
  const size = { width: SHARPNESS * frame.width, height: SHARPNESS * (frame.height + 20) };
  const canvas = Object.assign(document.createElement("canvas"), size);
  const paint = canvas.getContext("2d");
  if (!paint) return;
  paint.fillStyle = getComputedStyle(figure).backgroundColor;
  paint.fillRect(0, 0, size.width, size.height);
  paint.scale(SHARPNESS, SHARPNESS);
  paint.textBaseline = "middle";
  const drawings = [...figure.querySelectorAll("svg")].filter((svg) => !svg.ownerSVGElement);
  const places = drawings.map((svg) => svg.getBoundingClientRect());
  const [texts, range] = [document.createTreeWalker(figure, NodeFilter.SHOW_TEXT), document.createRange()];
  while (texts.nextNode()) {
    const holder = texts.currentNode.parentElement;
    if (!holder || holder.closest("svg, button, .over, .selection-menu")) continue;
    range.selectNode(texts.currentNode);
    const [{ left, top, height }, { font, color, fontWeight, fontSize, fontFamily }] = [range.getBoundingClientRect(), getComputedStyle(holder)];
    Object.assign(paint, { font: font || `${fontWeight} ${fontSize} ${fontFamily}`, fillStyle: color });
    paint.fillText(texts.currentNode.textContent ?? "", left - frame.left, top - frame.top + height / 2);
  }
  const [title, period] = ["h1", ".period summary"].map((own) => document.querySelector(own)?.textContent);
  const lines = JSON.parse(figure.querySelector(".plot")?.getAttribute("data-lines") ?? "[]");
  const about = [lines.length === 1 ? lines[0].name : title, period, document.documentElement.dataset.zone];
  Object.assign(paint, { font: "12px sans-serif", fillStyle: getComputedStyle(figure).color });
  paint.fillText(about.filter(Boolean).join(" · "), 14, frame.height + 4);
  for (const [at, image] of (await Promise.all(drawings.map(imageOf))).entries()) {
    paint.drawImage(image, places[at].left - frame.left - OVERHANG, places[at].top - frame.top - OVERHANG);
  }
  const download = `${figure.getAttribute("data-quantity") ?? "chart"}.png`;
  Object.assign(document.createElement("a"), { href: canvas.toDataURL(), download }).click();
}

document.addEventListener("click", ({ target }) => {
  const figure = target instanceof Element && target.matches("[data-picture]") ? target.closest("figure") : null;
  if (figure) save(figure);
});
