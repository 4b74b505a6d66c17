// Follows links between pages without loading Streamlit again, which redraws the page when the history moves.
if (!window.qadaemonLinks) {
  window.qadaemonLinks = true;
  document.addEventListener("click", (event) => {
    const link = event.target.closest(".stHtml a[href^='/']:not([href^='/records/'])");
    if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
      event.preventDefault();
      history.pushState(null, "", link.href);
      dispatchEvent(new PopStateEvent("popstate"));
      document.querySelector(".stMain").scrollTo(0, 0);
    }
  });
}
