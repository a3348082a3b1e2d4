// @ts-check
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/**
 * Any YAML file activates the extension, but the server starts only for a model or a spec.
 * @param {vscode.ExtensionContext} context
 * @returns {void}
 */
exports.activate = (context) => {
  const settings = vscode.workspace.getConfiguration("actproof");
  const documentSelector = [{ language: "act" }, { language: "yaml", pattern: settings.get("specs", "") }];
  const client = new LanguageClient(
    "actproof",
    { command: settings.get("path", "actproof"), args: ["lsp"] },
    { documentSelector },
  );
  let isStarted = false;
  /**
   * @param {vscode.TextDocument} document
   * @returns {void}
   */
  const startFor = (document) => {
    if (!isStarted && vscode.languages.match(documentSelector, document) > 0) {
      isStarted = true;
      context.subscriptions.push(client);
      void client.start();
    }
  };
  context.subscriptions.push(vscode.workspace.onDidOpenTextDocument(startFor));
  vscode.workspace.textDocuments.forEach(startFor);
};
