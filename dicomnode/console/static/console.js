"use strict";

const REFRESH_MS = 3000;
const WATCH_MS = 700;
const root = document.documentElement;

// Before the first paint, so that no page flashes in the other theme.
if (localStorage.theme) root.dataset.theme = localStorage.theme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const wanted = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  if (wanted === system) {
    delete localStorage.theme;
    delete root.dataset.theme;
  } else {
    localStorage.theme = root.dataset.theme = wanted;
  }
}

async function load(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(180_000) });
  if (response.redirected) location.reload(); // the session has ended
  if (response.redirected || !response.ok) throw new Error(response.status);
  return response.text();
}

function every(ms, action) {
  setTimeout(async () => {
    if (!document.hidden) await action().catch(() => {});
    every(ms, action);
  }, ms);
}

// Only the cards that changed are replaced, so that focus and tooltips survive in the others.
async function refresh(live, pulse) {
  try {
    const page = new DOMParser().parseFromString(await load(location.href), "text/html");
    const [stale, fresh] = [live, page.querySelector("[data-live]")].map((e) => [...e.children]);
    if (stale.length !== fresh.length) live.replaceChildren(...fresh);
    else stale.forEach((part, i) => part.isEqualNode(fresh[i]) || part.replaceWith(fresh[i]));
    pulse.textContent = "Live";
    pulse.classList.remove("failed");
  } catch {
    pulse.textContent = "The node does not answer; these figures are old";
    pulse.classList.add("failed");
  }
}

async function watch({ watch: url, state }) {
  const changed = (await load(url)) !== state;
  if (changed && !document.querySelector(":popover-open")) location.reload();
}

async function showPiece(holder) {
  try {
    holder.innerHTML = await load(holder.dataset.piece);
  } catch {
    holder.textContent = "The image could not be loaded.";
  }
}

function markSite({ target }) {
  const site = target.closest("[data-site]")?.dataset.site;
  for (const each of document.querySelectorAll("[data-site]")) {
    each.classList.toggle("marked", each.dataset.site === site);
  }
}

addEventListener("DOMContentLoaded", () => {
  const live = document.querySelector("[data-live]");
  if (live) every(REFRESH_MS, () => refresh(live, document.querySelector("[data-pulse]")));
  const watched = document.querySelector("[data-watch]");
  if (watched) every(WATCH_MS, () => watch(watched.dataset));

  const nearby = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearby.unobserve(target);
      showPiece(target);
    }
  }, { rootMargin: "600px" });
  document.querySelectorAll("[data-piece]:not([data-on-click])").forEach((e) => nearby.observe(e));
  document.body.addEventListener("mouseover", markSite);
});

addEventListener("click", ({ target }) => {
  if (target.closest("[data-theme-switch]")) switchTheme();
  if (target.closest("[data-back]")) history.back();
  if (target.closest("[data-enlarge]")) {
    if (document.fullscreenElement) document.exitFullscreen();
    else target.closest(".viewer").requestFullscreen();
  }
  if (target.matches("[data-on-click] button")) {
    target.disabled = true;
    showPiece(target.parentElement);
  }
  if (!target.closest("a") && getSelection().isCollapsed) {
    target.closest(".linked tbody tr")?.querySelector("a").click();
  }
});

addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

addEventListener("change", ({ target }) => {
  if (target.dataset.largest) {
    const tooLarge = target.files[0]?.size > Number(target.dataset.largest);
    target.setCustomValidity(tooLarge ? "This file is larger than storage.max_object_mb." : "");
  }
});
