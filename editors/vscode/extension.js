// @ts-check
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/**
 * @param {vscode.ExtensionContext} context
 * @returns {Promise<void>}
 */
exports.activate = async (context) => {
  const settings = vscode.workspace.getConfiguration("actproof");
  const client = new LanguageClient(
    "actproof",
    { command: settings.get("path", "actproof"), args: ["lsp"] },
    { documentSelector: [{ language: "act" }, { language: "yaml", pattern: settings.get("specs") }] },
  );
  context.subscriptions.push(client);
  await client.start();
};
