import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";
import { writeFiles } from "./files";

const LOADERS = ["typescript.js", "module-cache.js"].map(
  (name) => `-r ${path.join(PACKAGE_ROOT, "bin", name)}`,
);

/** The start of an app that imports only what a user's can. */
export const APP_IMPORTS = `
import { GoogleProvider } from "@cdktf/provider-google/lib/provider";
import { App, TerraformStack } from "cdktf";
import * as cs from "composer-stack";
`;

/** Makes `folder` a project whose cdktf.json runs its main.ts, with this package and its peers installed. */
export function installOwnApp(folder: string) {
  const [modules, ours] = [folder, PACKAGE_ROOT].map((root) => path.join(root, "node_modules"));
  mkdirSync(modules, { recursive: true });
  for (const name of readdirSync(ours).filter((one) => /^(@cdktf|cdktf|constructs)$/.test(one)))
    symlinkSync(path.join(ours, name), path.join(modules, name));
  const settings = { language: "typescript", projectId: "test", sendCrashReports: "false" };
  writeFiles(folder, {
    "cdktf.json": JSON.stringify({
      ...settings,
      app: `node ${LOADERS.join(" ")} main.ts`,
    }),
    "node_modules/composer-stack/index.js": `module.exports = require(${JSON.stringify(path.join(PACKAGE_ROOT, "index.ts"))});`,
  });
}
