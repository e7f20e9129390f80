import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, statSync, truncateSync, utimesSync } from "node:fs";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";
import { type Files, folderWith, writeFiles } from "../support/files";

const exporting = (text: string) => `module.exports = "${text}";`;

/** An installed package with our bin/, whose command has run often enough for its cache to settle. */
function packageWith(files: Files) {
  const folder = folderWith({ "dist/scripts/cli.js": 'console.log(require("../word"));', ...files });
  cpSync(path.join(PACKAGE_ROOT, "bin"), path.join(folder, "bin"), { recursive: true });
  const run = () => execFileSync("node", ["bin/composer-stack.js"], { cwd: folder, encoding: "utf8" }).trim();
  const [first, second] = [run(), run()];
  expect([second, run()]).toEqual([first, first]);
  return { folder, run, first };
}

test.each<[string, Files, Files]>([
  ["an edit of the same length", { "dist/word.js": exporting("old") }, { "dist/word.js": exporting("new") }],
  [
    "a file in place of a folder",
    { "dist/word/index.js": exporting("old") },
    { "dist/word.js": exporting("new") },
  ],
  [
    "a package that is installed nearer",
    {
      "dist/word.js": 'module.exports = require("outer");',
      "node_modules/outer/index.js": 'module.exports = require("inner");',
      "node_modules/inner/index.js": exporting("old"),
    },
    {
      "node_modules/outer/node_modules/inner/index.js": exporting("new"),
      "node_modules/.package-lock.json": "{}",
    },
  ],
])("the next run sees %s, even with its time set back", (_, before, after) => {
  const { folder, run, first } = packageWith(before);
  const { mtime } = statSync(path.join(folder, Object.keys(before)[0]));
  writeFiles(folder, after);
  for (const name of Object.keys(after)) utimesSync(path.join(folder, name), mtime, mtime);
  expect([first, run()]).toEqual(["old", "new"]);
});

test("a cache that is cut short is passed over", () => {
  const { folder, run } = packageWith({ "dist/word.js": exporting("word") });
  const cache = path.join(folder, "node_modules/.cache/composer-stack");
  const files = readdirSync(cache, { recursive: true, encoding: "utf8" })
    .map((name) => path.join(cache, name))
    .filter((file) => statSync(file).isFile());
  expect(files).not.toEqual([]);
  for (const file of files) truncateSync(file, statSync(file).size - 20);
  expect(run()).toBe("word");
});

test("a module can import an ES module", () => {
  const { first } = packageWith({
    "dist/scripts/cli.js": 'import("../word.mjs").then(({ word }) => console.log(word));',
    "dist/word.mjs": 'export const word = "imported";',
  });
  expect(first).toBe("imported");
});
