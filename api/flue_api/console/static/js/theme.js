// Light or dark. The system decides until somebody picks the other one.

const NAME = "flue.theme";
const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(NAME) ?? "";
}

export function switchTheme() {
  const next = (localStorage.getItem(NAME) ?? system()) === "dark" ? "light" : "dark";
  if (next === system()) localStorage.removeItem(NAME);
  else localStorage.setItem(NAME, next);
  applyTheme();
}
