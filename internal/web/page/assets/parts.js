// Loads the parts of a page that the server left out, as they come into view.

import { all, askHTML, drawn, on, report } from "./dom.js";

/** About the height of a card and of a row, in pixels, so that the scroll bar is near right from the start. */
const cardHeight = 26;
const rowHeight = 34;

/** @type {WeakMap<Element, Promise<void>>} */
const loadingParts = new WeakMap();

/** @type {WeakMap<Element, IntersectionObserver>} */
const observers = new WeakMap();

/**
 * Readies HTML that has just been put in the page.
 * @param {Element} root
 */
export function settle(root) {
  const within = (/** @type {string} */ selector) => (root.matches(selector) ? [/** @type {HTMLElement} */ (root)] : all(selector, root));
  for (const chunk of within(".chunk")) {
    const height = Number(chunk.dataset.count) * (chunk.closest(".paired") ? rowHeight : cardHeight);
    chunk.style.setProperty("--height", `${height}px`);
  }
  const watch = () => within("[data-part]").forEach((part) => observerOf(part).observe(part));
  if (root === document.body) report(drawn().then(watch));
  else watch();
  for (const time of within("time[data-local]")) {
    time.textContent = new Date(time.getAttribute("datetime") ?? "").toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
  }
}

/**
 * @param {Element} part
 * @returns {IntersectionObserver} one that looks ahead in the box that scrolls the part
 */
function observerOf(part) {
  const root = part.closest(".events, .content");
  const observer = observers.get(root ?? document.body) ?? new IntersectionObserver((entries, self) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      self.unobserve(target);
      report(loadPart(/** @type {HTMLElement} */ (target)));
    }
  }, { root, rootMargin: "600px 0px" });
  observers.set(root ?? document.body, observer);
  return observer;
}

/**
 * Replaces a placeholder with its content, once.
 * @param {HTMLElement} part
 * @returns {Promise<void>}
 */
export function loadPart(part) {
  const loading = loadingParts.get(part) ?? askHTML(part.dataset.part ?? part.dataset.more ?? "").then((content) => {
    if (!part.isConnected) return;
    const added = [...content.children];
    part.replaceWith(content);
    added.forEach(settle);
    document.dispatchEvent(new Event("partload"));
  }, (/** @type {Error} */ error) => {
    // A button tries again, since the observer has had its turn.
    loadingParts.delete(part);
    part.dataset.more ??= part.dataset.part;
    if (!part.querySelector("button")) part.replaceChildren(Object.assign(document.createElement("button"), { type: "button", textContent: "Try again" }));
    throw error;
  });
  loadingParts.set(part, loading);
  return loading;
}

export function startParts() {
  on("click", "[data-more] > button", (button) => button.parentElement && loadPart(button.parentElement));
  settle(document.body);
}
