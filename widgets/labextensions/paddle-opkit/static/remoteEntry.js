// A prebuilt JupyterLab extension that highlights a cell magic's body in its own language.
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

  function watchNotebook(notebook) {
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
      for (const { content } of app.shell.widgets("main")) {
        if (content?.model?.cells) once(content, () => watchNotebook(content));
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
