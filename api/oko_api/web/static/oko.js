// Every page works without this. It adds keys, scrolling to the quote, kept edits, ticking all and live sections.

const pane = document.querySelector(".pane");
const quote = document.getElementById("quote") ?? document.querySelector(".focus");
if (pane && quote) {
  const distance = quote.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  pane.scrollTop += distance - pane.clientHeight / 3;
  // On a narrow screen the pane lies below the finding.
  if (quote.getBoundingClientRect().top > innerHeight - 60) pane.scrollIntoView({ block: "end" });
}

// A form's outcome is no part of an address that is worth keeping.
const loaded = location.href;
const address = new URL(location);
address.searchParams.delete("notice");
history.replaceState(null, "", address);

document.querySelector(".filters")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

// Going back restores what was last chosen in a filter, which is not what the page shows.
addEventListener("pageshow", ({ persisted }) => persisted && document.querySelector(".filters")?.reset());

// A refusal is drawn in its form. This puts it by its field, and brings that into view.
const refusal = document.querySelector("form [data-field]") ?? document.querySelector("[data-field]");
const refused = refusal?.closest("form") ?? (refusal?.dataset.field ? document.querySelector(".filters") : null);
if (refused) {
  const fields = [...refused.querySelectorAll("input:not([type=hidden]), select, textarea")];
  const field = fields.find((each) => each.name === refusal.dataset.field) ?? (fields.length === 1 ? fields[0] : null);
  refused.closest("details")?.setAttribute("open", "");
  if (field) {
    refusal.id = "refusal";
    field.setAttribute("aria-invalid", "true");
    field.setAttribute("aria-describedby", refusal.id);
    refused.matches(".inline, .filters") ? refused.append(refusal) : field.closest("label").after(refusal);
    field.focus({ preventScroll: true });
  }
  refusal.scrollIntoView({ block: "center" });
}

// An edit to a proposal outlasts the page, which another card's button or a redraft replaces.
for (const field of document.querySelectorAll("[data-keep]")) {
  const key = `${field.dataset.keep} ${field.name}`;
  const shown = field.value;
  const warn = () => field.form.querySelector("[data-unpreviewed]").removeAttribute("hidden");
  field.value = sessionStorage.getItem(key) ?? shown;
  if (field.value !== shown) warn();
  field.addEventListener("input", () => {
    sessionStorage.setItem(key, field.value);
    warn();
  });
}

const tickAll = document.querySelector("[data-tick-all]");
if (tickAll) {
  const boxes = [...document.querySelectorAll(".tick")];
  tickAll.closest("label").hidden = false;
  tickAll.addEventListener("change", () => boxes.forEach((box) => (box.checked = tickAll.checked)));
  for (const box of boxes) box.addEventListener("change", () => (tickAll.checked = boxes.every((each) => each.checked)));
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // No slash can be typed into a box that is ticked or a menu, so there it still goes to the search.
  const typedInto = event.key === "/" ? "input:not([type=checkbox], [type=radio]), textarea" : "input, select, textarea";
  if (event.target.matches(typedInto)) return;
  const target = [...document.querySelectorAll("[data-key]")].find((e) => e.dataset.key === event.key);
  if (!target && event.key !== "/") return;
  event.preventDefault();
  // A page with no search box of its own goes to Search, by the link that keeps its filters.
  if (!target) location.assign(document.querySelector('nav a[href^="/search"]')?.href ?? "/search");
  else target.matches("input") ? target.focus() : target.click();
});

if (location.pathname === "/search" && !address.searchParams.get("search") && !refused) {
  document.querySelector('[data-key="/"]')?.focus();
}

addEventListener("pagehide", () => {
  document.querySelectorAll("[type=password]").forEach((field) => (field.value = ""));
});

// The focus stays on the link or button that had it, if that is still there.
function redraw(live, fresh) {
  const held = document.activeElement;
  const nameOf = (each) => each.getAttribute("href") ?? `${each.form?.getAttribute("action")} ${each.form?.elements.id?.value}`;
  const had = live.contains(held) && nameOf(held);
  live.replaceWith(fresh);
  [...fresh.querySelectorAll("a, button")].find((each) => nameOf(each) === had)?.focus({ preventScroll: true });
}

let hasTyped = false;
addEventListener("input", () => (hasTyped = true));

// `data-live` can hold the seconds between looks.
async function refresh() {
  const then = document.querySelector("[data-then]");
  if (then) return location.replace(then.href);
  const live = document.querySelector("[data-live]");
  if (!live) return;
  setTimeout(async () => {
    if (!document.hidden) {
      const text = await fetch(loaded).then((reply) => reply.text(), () => "");
      const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(live.id);
      document.getElementById("stale").hidden = Boolean(fresh);
      // A hidden note stands in for a reload that would lose what has been typed.
      if (fresh?.hidden && hasTyped) fresh.hidden = false;
      else if (fresh?.hasAttribute("data-reload")) return location.replace(loaded);
      if (fresh && !fresh.isEqualNode(live)) redraw(live, fresh);
    }
    refresh();
  }, 1000 * (live.dataset.live || 1));
}
refresh();
