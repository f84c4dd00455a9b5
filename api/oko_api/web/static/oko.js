// Every page works without this. It adds keys, scrolling to the quote, kept edits and live sections.

const pane = document.querySelector(".pane");
const quote = document.getElementById("quote") ?? document.querySelector(".focus");
if (pane && quote) {
  const distance = quote.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  pane.scrollTop += distance - pane.clientHeight / 3;
  // On a narrow screen the pane lies below the finding.
  if (quote.getBoundingClientRect().top > innerHeight - 60) pane.scrollIntoView({ block: "end" });
}

// A form's outcome is no part of an address that is worth keeping.
const address = new URL(location);
address.searchParams.delete("notice");
history.replaceState(null, "", address);

document.querySelector(".filters")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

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

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select, textarea")) return;
  const target = [...document.querySelectorAll("[data-key]")].find((e) => e.dataset.key === event.key);
  if (!target) return;
  event.preventDefault();
  target.matches("input") ? target.focus() : target.click();
});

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

async function refresh() {
  const then = document.querySelector("[data-then]");
  if (then) return location.replace(then.href);
  const live = document.querySelector("[data-live]");
  if (!live) return;
  setTimeout(async () => {
    if (!document.hidden) {
      const text = await fetch(location).then((reply) => reply.text(), () => "");
      const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(live.id);
      document.getElementById("stale").hidden = Boolean(fresh);
      if (fresh && !fresh.isEqualNode(live)) redraw(live, fresh);
    }
    refresh();
  }, 1000);
}
refresh();
