// Conveniences for the console's pages. Every page works without them, and every rule is the server's.

const typingPause = 250;

/**
 * Tells a screen reader of a change that moved no focus.
 * @param {string} text
 */
function announce(text) {
  const announcer = document.getElementById("announcer");
  if (announcer) announcer.textContent = text;
}

/**
 * Runs work once the visitor has paused in a form, and abandons it when they go on.
 * @param {HTMLFormElement} form
 * @param {(signal: AbortSignal) => Promise<void>} work
 */
function afterTyping(form, work) {
  let latest = new AbortController();
  form.addEventListener("submit", () => latest.abort());
  form.addEventListener("input", () => {
    latest.abort();
    latest = new AbortController();
    const signal = latest.signal;
    // A failure needs no message: sending the form shows it.
    setTimeout(() => signal.aborted || work(signal).catch(() => {}), typingPause);
  });
}

/**
 * Returns what a form would send, without its files.
 * @param {HTMLFormElement} form
 */
function valuesOf(form) {
  const values = new URLSearchParams();
  for (const [name, value] of new FormData(form)) {
    if (typeof value === "string") values.append(name, value);
  }
  return values;
}

/**
 * Posts a form to the URL in its data-check as the visitor types, and shows the refusals of the fields that are filled in or touched.
 * @param {HTMLFormElement} form
 */
function checkWhileTyping(form) {
  /** @type {Set<string | null>} */
  const touched = new Set();
  form.addEventListener("input", (event) => {
    if (event.target instanceof Element) touched.add(event.target.getAttribute("name"));
  });
  afterTyping(form, async (signal) => {
    const values = valuesOf(form);
    const response = await fetch(form.getAttribute("data-check") ?? "", { method: "POST", body: values, signal });
    /** @type {{errors: Record<string, string>, note: string}} */
    const answer = await response.json();
    for (const place of form.querySelectorAll("[data-error-for]")) {
      const name = place.getAttribute("data-error-for") ?? "";
      const error = touched.has(name) || values.get(name) ? (answer.errors[name] ?? "") : "";
      if (place.textContent !== error) place.textContent = error;
      document.getElementById(`field-${name}`)?.setAttribute("aria-invalid", String(error !== ""));
    }
    const note = form.querySelector("[data-check-note]");
    if (note) note.textContent = answer.note;
  });
}

/**
 * Sends a GET form as the visitor types, and replaces the element whose ID is in its data-filter.
 * @param {HTMLFormElement} form
 */
function filterWhileTyping(form) {
  const id = form.getAttribute("data-filter") ?? "";
  afterTyping(form, async (signal) => {
    const url = new URL(form.getAttribute("action") ?? location.pathname, location.href);
    url.search = new URLSearchParams([...valuesOf(form)].filter(([, value]) => value !== "")).toString();
    const response = await fetch(url, { signal });
    const results = new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
    if (!results) {
      location.assign(url); // The answer is an error page, or the login.
      return;
    }
    document.getElementById(id)?.replaceWith(results);
    history.replaceState(null, "", url);
    showCopyButtons();
    announce(`The list has ${results.querySelectorAll("tbody tr").length} rows on this page.`);
  });
}

/**
 * Copies the text of the element whose ID is in a button's data-copy.
 * @param {Element} button
 */
async function copy(button) {
  const source = document.getElementById(button.getAttribute("data-copy") ?? "");
  if (!source) return;
  let outcome = "Copied";
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
  } catch {
    getSelection()?.selectAllChildren(source);
    outcome = "Selected";
  }
  announce(outcome);
  const label = button.querySelector("span");
  if (!label) return;
  label.textContent = outcome;
  setTimeout(() => (label.textContent = "Copy"), 2000);
}

function showCopyButtons() {
  for (const button of document.querySelectorAll("[data-copy]")) button.removeAttribute("hidden");
}

for (const form of document.forms) {
  if (form.hasAttribute("data-check")) checkWhileTyping(form);
  if (form.hasAttribute("data-filter")) filterWhileTyping(form);
}
showCopyButtons();
document.addEventListener("click", (event) => {
  const button = event.target instanceof Element && event.target.closest("[data-copy]");
  if (button) void copy(button);
});
