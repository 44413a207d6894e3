// Light or dark: the system's choice, until the visitor makes another.

const CHOICE = "carril.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  const choice = localStorage.getItem(CHOICE);
  return choice ? choice === "dark" : system.matches;
}

export function toggleTheme() {
  if (isDark() !== system.matches) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, isDark() ? "light" : "dark");
  apply();
}

/** A canvas does not follow the style sheet by itself. @param {() => void} repaint @param {AbortSignal} [signal] */
export function onTheme(repaint, signal) {
  document.addEventListener("theme", repaint, { signal });
}

/** What a CSS variable now stands for. @param {string} name */
export function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(${name})`;
  const found = getComputedStyle(probe).color;
  probe.remove();
  return found;
}

function apply() {
  document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
  document.dispatchEvent(new Event("theme"));
}

system.addEventListener("change", apply);
apply();
