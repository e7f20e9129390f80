const { existsSync } = require("node:fs");
const { join } = require("node:path");

const root = join(__dirname, "..");

/** Loads a module of ours. A checkout runs its TypeScript, so no build can go stale; the package ships dist/. */
module.exports = function load(name) {
  const source = join(root, `${name}.ts`);
  const isCheckout = existsSync(source);
  if (isCheckout) require("./typescript");
  require("./module-cache");
  return require(isCheckout ? source : join(root, "dist", name));
};
