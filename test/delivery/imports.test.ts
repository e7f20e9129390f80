import { spawnSync } from "node:child_process";
import path from "node:path";
import { PACKAGE_ROOT } from "../../support/package-root";
import { folderWith } from "../support/synth";

const AGAINST_THE_DIRECTION = {
  "rehearsal/new.ts": 'export const app = import("../stacks/app");',
  "scripts/doctor/new.ts": 'export { Bucket } from "../../constructs/bucket";',
};

test("ESLint refuses a static or a dynamic import against the direction", () => {
  const eslint = path.join(PACKAGE_ROOT, "node_modules/eslint/bin/eslint.js");
  const config = path.join(PACKAGE_ROOT, "eslint.config.mjs");
  const files = Object.keys(AGAINST_THE_DIRECTION);
  const { status, stdout } = spawnSync(
    process.execPath,
    [eslint, "--config", config, "--format", "json", ...files],
    { cwd: folderWith(AGAINST_THE_DIRECTION), encoding: "utf8" },
  );
  expect(status).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject(
    files.map((file) => ({
      filePath: expect.stringContaining(file),
      messages: [{ message: expect.stringContaining("may import only from") }],
    })),
  );
});
