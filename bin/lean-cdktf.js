// Preloaded into the stock cdktf CLI, which loads its converters from and to HCL, and with them two copies of
// TypeScript, for every command. That is over half of its start-up. Here each is loaded when it is first used.
const Module = require("node:module");

const requireAsCli = Module.createRequire(process.argv[1]);

function loadOnFirstUse(file) {
  const placeholder = Object.assign(new Module(file), { loaded: true });
  const get = (_, name) => {
    if (name === "__esModule") return true;
    if (require.cache[file] === placeholder) delete require.cache[file];
    return require(file)[name];
  };
  // The CLI's bundler copies a module's own properties at once, but keeps its prototype.
  placeholder.exports = Object.create(new Proxy({}, { get }));
  require.cache[file] = placeholder;
}

for (const name of ["@cdktf/hcl2cdk", "@cdktf/hcl2json", "@cdktf/hcl-tools"]) {
  try {
    loadOnFirstUse(requireAsCli.resolve(name));
  } catch {
    // Another version of the CLI has no such module.
  }
}
