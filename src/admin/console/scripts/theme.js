// Light or dark: as the system is, until the visitor chooses.

const KEY = "millrace-theme";

export function offerThemes(toggle) {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const show = () => {
    root.dataset.theme = localStorage.getItem(KEY) ?? systemTheme();
    toggle.setAttribute("aria-pressed", root.dataset.theme === "dark");
  };

  toggle.addEventListener("click", () => {
    const chosen = root.dataset.theme === "dark" ? "light" : "dark";
    if (chosen === systemTheme()) localStorage.removeItem(KEY);
    else localStorage.setItem(KEY, chosen);
    show();
  });
  system.addEventListener("change", show);
  show();
}
