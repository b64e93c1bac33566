import { EditorView, basicSetup } from "codemirror";

const view = new EditorView({
  parent: root,
  extensions: [
    basicSetup,
    EditorView.theme({ "&": { height: "300px" } }),
    EditorView.contentAttributes.of({ "aria-label": "Code" }),
  ],
});
window.editor = {
  read: () => view.state.doc.toString(),
  write: (insert) => view.dispatch({ changes: { from: 0, to: view.state.doc.length, insert } }),
};
