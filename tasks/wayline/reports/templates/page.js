// Takes the theme from Airflow or the system. In a tab of a DAG or a run, keeps this page's address in the browser's.
const frame = window.frameElement, system = matchMedia("(prefers-color-scheme: dark)")

function followTheme() {
  const theme = frame?.ownerDocument.documentElement.style.colorScheme
  document.documentElement.classList.toggle("dark", theme ? theme == "dark" : system.matches)
}
followTheme()
system.addEventListener("change", followTheme)
if (frame) new MutationObserver(followTheme).observe(frame.ownerDocument.documentElement, {attributeFilter: ["style"]})

// Airflow does this itself for the page in its menu.
if (frame && parent.location.pathname.includes("/dags/")) {
  const root = new URL("..", frame.src).href
  const wanted = new URLSearchParams(parent.location.hash.slice(1)).get("view")
  const isEntry = frame.dataset.entered != frame.src
  frame.dataset.entered = frame.src
  if (isEntry && wanted !== null && new URL(wanted, root).href.startsWith(root)) {
    location.replace(new URL(wanted, root))
  } else {
    const hash = location.href == frame.src ? "" : `#${new URLSearchParams({view: location.href.slice(root.length)})}`
    parent.history.replaceState(parent.history.state, "", parent.location.pathname + parent.location.search + hash)
  }
}
