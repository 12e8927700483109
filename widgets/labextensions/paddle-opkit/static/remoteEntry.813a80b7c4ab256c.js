// A prebuilt JupyterLab extension. It highlights a cell magic's body in its own language, and shows
// a form's summary in place of the form once its kernel is gone.
//
// It imports nothing, so it needs no bundler. The last statement is all that JupyterLab asks of a
// module federation container.
(() => {
  "use strict";

  const LANGUAGES = [
    [/^%%(kernel|infermeta|compat)\b/, "text/x-c++src"],
    [/^%%opfile .*\.(cc|cu|cuh|h)\b/, "text/x-c++src"],
    [/^%%opfile .*\.yaml\b/, "text/x-yaml"],
  ];
  const watched = new WeakSet();

  function once(thing, action) {
    if (!watched.has(thing)) {
      watched.add(thing);
      action();
    }
  }

  function watchCell(cell, notebook) {
    const highlight = () => {
      const source = cell.sharedModel.getSource();
      const found = LANGUAGES.find(([magic]) => magic.test(source));
      cell.mimeType = found ? found[1] : notebook.codeMimetype;
    };
    cell.contentChanged.connect(highlight);
    // The notebook sets it again whenever a kernel says what its language is.
    cell.mimeTypeChanged.connect(highlight);
    highlight();
  }

  // jupyterlab-widgets has no signal for a dead widget. It marks one whose kernel has ended, and
  // for one that it cannot find it leaves its own node, with a message and no view.
  function isDead(node, panel) {
    const rendered = node.querySelector(".jp-OutputArea-output");
    if (!rendered) return false;
    if (rendered.querySelector(".jupyter-widgets-disconnected")) return true;
    const { isReady, session } = panel.sessionContext;
    const hasGivenUp = rendered.classList.contains("jupyter-widgets") || (isReady && !session);
    return hasGivenUp && !rendered.firstElementChild;
  }

  function summariseDeadForms(panel) {
    for (const { outputArea } of panel.content.widgets) {
      outputArea?.widgets.forEach(({ node }, index) => {
        const output = outputArea.model.get(index);
        if (output?.metadata.opkit === "form" && isDead(node, panel)) {
          const data = { "text/plain": output.data["text/plain"] };
          outputArea.model.set(index, { output_type: "display_data", data, metadata: {} });
        }
      });
    }
  }

  function watchForms(panel) {
    let timer = null;
    const lookSoon = () => {
      timer ??= setTimeout(() => {
        timer = null;
        if (!panel.isDisposed) summariseDeadForms(panel);
      }, 200);
    };
    const changes = { subtree: true, childList: true, attributeFilter: ["class"] };
    new MutationObserver(lookSoon).observe(panel.node, changes);
  }

  function watchNotebook(panel) {
    const notebook = panel.content;
    watchForms(panel);
    const watchCells = () => {
      for (const cell of notebook.model.cells) {
        if (cell.type === "code") once(cell, () => watchCell(cell, notebook));
      }
    };
    notebook.model.cells.changed.connect(watchCells);
    watchCells();
  }

  function activate(app) {
    const watchNotebooks = () => {
      for (const panel of app.shell.widgets("main")) {
        if (panel.content?.model?.cells) once(panel, () => watchNotebook(panel));
      }
    };
    app.shell.currentChanged?.connect(watchNotebooks);
    app.restored.then(watchNotebooks);
  }

  const plugin = { id: "paddle-opkit:highlight", autoStart: true, activate };
  window._JUPYTERLAB ??= {};
  window._JUPYTERLAB["paddle-opkit"] = {
    init() {},
    get: async () => () => ({ __esModule: true, default: plugin }),
  };
})();
