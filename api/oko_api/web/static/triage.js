// The keys that decide on a finding. Its buttons work without this.

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.matches("[data-decide]")) event.target.blur();
  // A key that is held down would decide on findings that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select, textarea")) return;
  const controls = [...document.querySelectorAll("[data-decide]")];
  const control = controls.find((each) => each.dataset.decide === event.key);
  if (!control) return;
  event.preventDefault();
  control.matches("input") ? control.focus() : control.click();
});
