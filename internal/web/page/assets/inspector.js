// Shows the event that the address names, and keeps the two in step.

import { cardAt, loadCard, markSelection, selected, showCard, spotOf } from "./cards.js";
import { all, ask, askHTML, clickDone, isOffline, on, one, report, toast } from "./dom.js";
import { settle } from "./parts.js";

let inspecting = new AbortController();
let lastVisit = Promise.resolve();

/** Whether the reader has opened or closed each kind of section. @type {Map<string, boolean>} */
const sectionStates = new Map();

/** What the page shows when its address names no event. @type {URLSearchParams | undefined} */
let firstPlace;

/**
 * Selects a card's event, on the tab that is open.
 * @param {HTMLElement | null} card
 * @param {boolean} [passing] it is one of many, which Back need not go through
 * @returns {Promise<void>}
 */
export async function choose(card, passing = false) {
  if (!(card instanceof HTMLAnchorElement)) return;
  const address = new URL(card.href);
  const now = new URLSearchParams(location.search);
  for (const name of now.get("tab") === "fork" ? [] : ["tab", "path", "lines"]) {
    const value = now.get(name);
    if (value) address.searchParams.set(name, value);
  }
  markSelection(spotOf(card));
  showCard(card);
  if (!document.activeElement?.closest("#find")) card.focus({ preventScroll: true });
  await visit(address, passing, card.dataset.number);
}

/**
 * @param {URL} address a place on this page
 * @param {boolean} [passing]
 * @param {string} [number] the event's, if known, which the server finds sooner than an id
 * @returns {Promise<void>}
 */
export async function visit(address, passing = false, number = undefined) {
  if (address.search !== location.search) history[passing ? "replaceState" : "pushState"](null, "", address);
  const loading = inspect(number);
  lastVisit = loading.catch(() => {});
  await loading;
}

/** @returns {Promise<void>} the end of the latest visit, before which the inspector's links are another event's */
export function arrival() {
  return lastVisit;
}

/**
 * Loads the inspector for the page's address.
 * @param {string} [number]
 * @returns {Promise<void>}
 */
export async function inspect(number) {
  const [stage, pane] = [one("#stage"), one("#pane")];
  const place = new URLSearchParams(location.search);
  if (!stage || !pane) return;
  one("#stray")?.remove();
  stage.classList.toggle("chosen", place.has("event"));
  if (!place.has("event")) firstPlace?.forEach((value, name) => place.set(name, value));
  if (number) place.set("event", number);
  if (!place.has("event")) return;

  inspecting.abort();
  const { signal } = (inspecting = new AbortController());
  pane.setAttribute("aria-busy", "true");
  try {
    const content = isOffline() ? storedInspector(place) : await askHTML(`${stage.dataset.parts}?${place}`, signal);
    await clickDone();
    if (signal.aborted) return;
    const hadFocus = pane.contains(document.activeElement);
    pane.replaceChildren(content);
    if (hadFocus) one(".tabs [aria-current]")?.focus();
    await adopt(stage.classList.contains("chosen"));
  } catch (error) {
    if (!signal.aborted) markSelection(spotOf(one("#inspector") ?? pane)); // the card must not claim another event's details
    throw error;
  } finally {
    if (!signal.aborted) pane.removeAttribute("aria-busy");
  }
}

/**
 * @param {URLSearchParams} place
 * @returns {Node} the inspector that an offline file holds for it
 */
function storedInspector(place) {
  const side = one(".paired") ? (place.get("side") ?? "fork") : "";
  const ref = place.get("event");
  const templates = /** @type {HTMLTemplateElement[]} */ (all(`template[data-side="${CSS.escape(side)}"]`));
  const tabs = templates.filter((t) => t.dataset.event === ref || t.dataset.number === ref);
  const found = tabs.find((t) => t.dataset.tab === (place.get("tab") ?? "")) ?? tabs[0];
  if (!found) throw new Error(`This run has no event ${ref}.`);
  return found.content.cloneNode(true);
}

/**
 * Readies the inspector that is now in the page.
 * @param {boolean} scroll whether to bring its card into view
 * @returns {Promise<void>}
 */
async function adopt(scroll) {
  const inspector = one("#inspector");
  if (!inspector?.dataset.number) return;
  for (const section of all("details[data-key]", inspector)) {
    section.toggleAttribute("open", sectionStates.get(section.dataset.key ?? "") ?? section.hasAttribute("open"));
  }
  settle(inspector);
  document.dispatchEvent(new Event("inspectorload"));
  const spot = spotOf(inspector);
  const moved = spot.side !== selected().side || spot.number !== selected().number;
  markSelection(spot);
  const card = moved && scroll ? (cardAt(spot) ?? (await loadCard(spot))) : null;
  if (card && inspector.isConnected) showCard(card);
}

/**
 * Makes a card's event the one that the page shows while its address names none.
 * @param {HTMLElement} card
 * @returns {Promise<void>}
 */
export async function openAt(card) {
  firstPlace = new URL(/** @type {HTMLAnchorElement} */ (card).href).searchParams;
  await inspect(card.dataset.number);
}

/**
 * Selects an event by its number.
 * @param {import("./cards.js").Spot} spot
 * @returns {Promise<void>}
 */
export async function jump(spot) {
  await choose(await loadCard(spot));
}

/** @param {Promise<string>} text */
async function copy(text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(await text);
  } else { // a page that is neither on loopback nor behind HTTPS has no clipboard object
    const value = await text;
    document.addEventListener("copy", (event) => {
      event.clipboardData?.setData("text/plain", value);
      event.preventDefault();
    }, { once: true });
    if (!document.execCommand("copy")) throw new Error("The browser did not allow the copy.");
  }
  toast("Copied.");
}

export function startInspector() {
  on("click", '#stage a[href^="?"]', (link, event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (link.matches(".card")) return choose(link);
    const address = new URL(/** @type {HTMLAnchorElement} */ (link).href);
    if (link.closest(".tabs") && one("#pane[aria-busy]")) { // the tab is still the last event's
      for (const [name, value] of new URLSearchParams(location.search)) if (name === "event" || name === "side") address.searchParams.set(name, value);
    }
    return visit(address);
  });
  on("click", "details[data-key] > summary", (summary) => {
    const section = /** @type {HTMLDetailsElement} */ (summary.parentElement);
    sectionStates.set(section.dataset.key ?? "", !section.open);
  });
  on("click", "[data-copy]", (button) => copy(Promise.resolve(button.dataset.copy ?? "")));
  on("click", "[data-copy-from]", (button) => copy(ask(button.dataset.copyFrom ?? "").then((response) => response.text())));
  let shown = location.search;
  document.addEventListener("inspectorload", () => (shown = location.search));
  const chosen = Boolean(one("#stage.chosen"));
  addEventListener("popstate", () => {
    // A page that came with an event chosen does not know which one its bare address shows.
    if (chosen && !new URLSearchParams(location.search).has("event")) location.reload();
    else if (location.search !== shown) report(inspect()); // else only the fragment moved
  });
  document.addEventListener("partload", () => markSelection());

  const { event, side } = one("#inspector")?.dataset ?? {};
  if (event) firstPlace = new URLSearchParams(side ? { event, side } : { event });
  report(isOffline() && location.search ? inspect() : adopt(chosen));
}
