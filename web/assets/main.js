// Starts the pages' scripts. Each listens on the document, so parts of a page may come and go.

import "./charts.js";
import "./forms.js";
import "./live.js";
import "./phone.js";
import "./picture.js";
import "./replay.js";
import "./siren.js";

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.dataset.cookie) {
    // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS
    document.cookie = `${button.dataset.cookie}; Path=/; Max-Age=31536000; SameSite=Lax`;
    location.reload();
  }
  if (button?.hasAttribute("data-print")) print();
});
