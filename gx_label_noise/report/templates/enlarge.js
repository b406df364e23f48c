// A click on an image enlarges it, and another click or Escape closes it.
document.addEventListener("click", ({ target }) => {
  if (!target.matches("img.picture")) return;
  const dialog = Object.assign(document.createElement("dialog"), { className: "enlarged" });
  dialog.append(Object.assign(new Image(), { src: target.src, alt: target.alt }));
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
});
