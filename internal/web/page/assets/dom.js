// What every module needs of the document, the server and the browser's storage.

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {HTMLElement | null}
 */
export function one(selector, root = document) {
  return root.querySelector(selector);
}

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {HTMLElement[]}
 */
export function all(selector, root = document) {
  return /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
}

/**
 * Calls handle for events of a type on whatever matches the selector, now or later.
 * @template {keyof DocumentEventMap} T
 * @param {T} type
 * @param {string} selector
 * @param {(target: HTMLElement, event: DocumentEventMap[T]) => unknown} handle
 */
export function on(type, selector, handle) {
  const capture = type === "toggle"; // which does not bubble
  document.addEventListener(type, (event) => {
    const target = event.target instanceof Element && event.target.closest(selector);
    if (target) report(handle(/** @type {HTMLElement} */ (target), event));
  }, capture);
}

/**
 * Shows the reader why some work failed, if it does.
 * @param {unknown} work a promise, or any other value
 */
export function report(work) {
  Promise.resolve(work).catch((/** @type {Error} */ error) => {
    if (error.name !== "AbortError") toast(error.message);
    if (error instanceof TypeError || error instanceof ReferenceError) reportError(error); // a fault of the script's, for the console
  });
}

let pressing = Promise.resolve();

/**
 * A click is lost if its element is replaced while the button is down.
 * @returns {Promise<void>} settles once no click is under way
 */
export function clickDone() {
  return pressing;
}

export function watchClicks() {
  addEventListener("pointerdown", () => {
    const ended = new AbortController();
    pressing = new Promise((resolve) => ended.signal.addEventListener("abort", () => setTimeout(resolve)));
    for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(type, () => ended.abort(), { signal: ended.signal });
  });
}

/** @returns {Promise<void>} the time by which the page has been drawn, and slow work no longer holds that up */
export function drawn() {
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve, 100)));
}

let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  const box = one("#toast");
  if (!box) return;
  box.textContent = message;
  window.clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => (box.textContent = ""), 1500 + 50 * message.length);
}

/** @returns {boolean} whether this is an exported file, which has no server */
export function isOffline() {
  return "offline" in document.body.dataset;
}

/**
 * Fetches, and throws the server's own words unless it answers well.
 * @param {string} address
 * @param {RequestInit} [options]
 * @returns {Promise<Response>}
 */
export async function ask(address, options) {
  const response = await fetch(address, options).catch((/** @type {Error} */ error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is retake serve still running?");
  });
  if (response.ok) return response;
  const type = response.headers.get("Content-Type") ?? "";
  let message = `The server answers ${response.status}. Reload the page.`;
  if (type.includes("json")) message = (await response.json()).error;
  else if (type.includes("plain")) message = await response.text();
  throw new Error(message.charAt(0).toUpperCase() + message.slice(1));
}

/**
 * @param {string} address
 * @param {AbortSignal} [signal]
 * @returns {Promise<DocumentFragment>}
 */
export async function askHTML(address, signal) {
  const template = document.createElement("template");
  template.innerHTML = await (await ask(address, { signal })).text();
  return template.content;
}

/**
 * @param {string} address
 * @param {object} body
 * @returns {Promise<{id: string}>} a run's metadata
 */
export async function post(address, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await ask(address, options)).json();
}

/**
 * Reads a stored value. Storage may be full or turned off, and the page works without it.
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} key
 * @returns {string | null}
 */
export function recall(storage, key) {
  try {
    return window[storage].getItem(`retake ${key}`);
  } catch {
    return null;
  }
}

/**
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} key
 * @param {string | null} value null forgets it
 */
export function remember(storage, key, value) {
  try {
    if (value === null) window[storage].removeItem(`retake ${key}`);
    else window[storage].setItem(`retake ${key}`, value);
  } catch {
    // see recall
  }
}
