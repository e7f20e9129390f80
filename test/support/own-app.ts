import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";
import { writeFiles } from "./files";

/** The start of an app that imports only what a user's can. */
export const APP_IMPORTS = `
import { GoogleProvider } from "@cdktf/provider-google/lib/provider";
import { App, TerraformStack } from "cdktf";
import * as cs from "composer-stack";
`;

/** Has the cdktf.json in `folder` run its main.ts with our own loaders, which take a third of tsx's time. */
export function runMainQuickly(folder: string) {
  const loaders = ["typescript.js", "module-cache.js"].map(
    (name) => `-r ${path.join(PACKAGE_ROOT, "bin", name)}`,
  );
  const app = `node ${loaders.join(" ")} main.ts`;
  const settings = { language: "typescript", app, projectId: "test", sendCrashReports: "false" };
  writeFiles(folder, { "cdktf.json": JSON.stringify(settings) });
}

/** Makes `folder` a project whose cdktf.json runs its main.ts, with this package and its peers installed. */
export function installOwnApp(folder: string) {
  const [modules, ours] = [folder, PACKAGE_ROOT].map((root) => path.join(root, "node_modules"));
  mkdirSync(modules, { recursive: true });
  for (const name of readdirSync(ours).filter((one) => /^(@cdktf|cdktf|constructs)$/.test(one)))
    symlinkSync(path.join(ours, name), path.join(modules, name));
  runMainQuickly(folder);
  writeFiles(folder, {
    "node_modules/composer-stack/index.js": `module.exports = require(${JSON.stringify(path.join(PACKAGE_ROOT, "index.ts"))});`,
  });
}
