// The system's theme, until the reader chooses one.

const themeButton = document.getElementById("theme");

function showTheme(theme) {
  document.documentElement.dataset.theme = theme;
  themeButton.textContent = theme === "dark" ? "Light" : "Dark";
}

function toggleTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  store("localStorage", "theme", theme);
  showTheme(theme);
}

function startTheme() {
  const systems = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  showTheme(stored("localStorage", "theme") ?? systems);
  themeButton.addEventListener("click", toggleTheme);
}
