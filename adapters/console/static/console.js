// Conveniences only: every page works without this file.
"use strict";

let loading;

// Replaces each element that has data-live with its namesake at url.
async function reload(url) {
  loading?.abort();
  loading = new AbortController();
  const response = await fetch(url, { signal: loading.signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const pairs = [...document.querySelectorAll("[data-live]")].map((old) => [old, page.getElementById(old.id)]);
  if (response.redirected) return location.assign(response.url); // signed out
  if (pairs.some(([, fresh]) => !fresh)) throw new Error(page.querySelector("h1")?.textContent);
  for (const [old, fresh] of pairs) {
    if (old.innerHTML !== fresh.innerHTML) old.replaceChildren(...fresh.childNodes);
  }
  document.body.dataset.refresh = page.body.dataset.refresh ?? "";
  showCopyButtons();
}

// Says so when what is shown could not be brought up to date.
async function update(url) {
  try {
    await reload(url);
    document.getElementById("stale")?.remove();
  } catch (error) {
    if (error.name === "AbortError" || document.getElementById("stale")) return;
    const notice = Object.assign(document.createElement("div"), { id: "stale", className: "notice warn", role: "alert" });
    notice.textContent = "This page could not be updated. Reload it to see why.";
    document.querySelector("main").prepend(notice);
  }
}

function showCopyButtons() {
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
}

function refreshLater() {
  const seconds = Number(document.body.dataset.refresh);
  if (!seconds) return;
  setTimeout(async () => {
    const inUse = document.querySelector("[data-live] :focus-visible, [data-live] :active, [data-live] details[open]") || String(getSelection());
    if (!document.hidden && !inUse) await update(location.href);
    refreshLater();
  }, seconds * 1000);
}

// A form with data-instant shows its results as one types.
for (const form of document.querySelectorAll("form[data-instant]")) {
  let pause;
  form.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(() => {
      const url = new URL(form.action);
      url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
      history.replaceState(null, "", url);
      update(url);
    }, 90);
  });
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.select();
});

showCopyButtons();
refreshLater();
