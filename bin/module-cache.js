// Finding, reading and compiling modules is nearly half of a short command's work, and a deploy runs a dozen of them.
// This keeps each module's bytecode, and where its `require`s led, until its file or the installed packages change.
const { statSync } = require("node:fs");
const Module = require("node:module");
const { dirname, join, resolve, sep } = require("node:path");
const { Script } = require("node:vm");
const { openStore, writeStore } = require("./module-store");

const FOLDER = join(__dirname, "..", "node_modules", ".cache", "composer-stack");
/** The stock cdktf CLI shares few modules with our commands, and its own are large. */
const STORE = join(FOLDER, process.argv[1]?.includes("cdktf-cli") ? "cdktf-cli" : "modules");
/** Apart from the two in React's error messages, which the cdktf CLI's bundle holds. */
const DYNAMIC_IMPORT = /import\((?!\)|'\.\/MyComponent')/;
/** In CDKTF and the provider's bindings, this is most of each file. */
const INLINE_SOURCE_MAP = /\n\/\/# sourceMappingURL=data:.*\n?$/;

const stamps = new Map();

function readStamp(file) {
  try {
    const { ctimeMs, size } = statSync(file);
    return `${ctimeMs} ${size}`;
  } catch {
    return "";
  }
}

/** Changes with any edit, since no tool can set a file's ctime. Empty if there is no such file. */
function stampOf(file) {
  if (!stamps.has(file)) stamps.set(file, readStamp(file));
  return stamps.get(file);
}

/** Changes when a package is installed, removed or linked. npm rewrites its hidden lock file each time. */
function installationStamp() {
  const places = module.paths.flatMap((folder) => [folder, join(folder, ".package-lock.json")]);
  return [process.version, process.arch, ...places.map(stampOf).filter(Boolean)].join();
}

/** Undefined for what only Node's own loader can run: ES modules, and code that imports one. */
function compile(code, filename) {
  if (DYNAMIC_IMPORT.test(code)) return undefined;
  const source = Module.wrap(code.replace(INLINE_SOURCE_MAP, ""));
  try {
    return { source, script: new Script(source, { filename }) };
  } catch {
    return undefined;
  }
}

function run(script, module) {
  const { exports, filename } = module;
  const require = Object.assign((request) => module.require(request), {
    resolve: Module.createRequire(filename).resolve,
    main: process.mainModule,
    cache: Module._cache,
    extensions: Module._extensions,
  });
  script.runInThisContext().call(exports, exports, require, module, filename, dirname(filename));
}

function cacheModules() {
  const guard = installationStamp();
  const { entries, contentOf } = openStore(STORE, guard);
  const isCurrent = (file) => file in entries && entries[file].stamp === stampOf(file);
  /** What this run compiled, by file. */
  const compiled = new Map();

  const cached = (loadAfresh) => (module, file) => {
    if (isCurrent(file)) {
      const { source, bytecode } = contentOf(entries[file]);
      return run(new Script(source.toString(), { filename: file, cachedData: bytecode }), module);
    }
    // Taken before the file is read, so that an edit in between cannot pass for this version.
    const stamp = stampOf(file);
    module._compile = (code, filename, format) => {
      delete module._compile;
      const made = format !== "module" && compile(code, file);
      if (!made) return module._compile(code, filename, format);
      compiled.set(file, { ...made, stamp, requires: {} });
      return run(made.script, module);
    };
    return loadAfresh(module, file);
  };
  for (const extension of [".js", ".ts"].filter((one) => one in require.extensions))
    require.extensions[extension] = cached(require.extensions[extension]);

  const resolveAfresh = Module._resolveFilename;
  Module._resolveFilename = (request, parent, isMain, options) => {
    const from = options ? undefined : parent?.filename;
    const known = from && isCurrent(from) && entries[from].requires[request];
    if (typeof known === "string" && isCurrent(known)) return known;
    const file = resolveAfresh.call(Module, request, parent, isMain, options);
    // A new file named like a folder would take the place of that folder's index.
    if (compiled.has(from) && !file.startsWith(resolve(parent.path, request) + sep))
      compiled.get(from).requires[request] = file;
    return file;
  };

  function* allModules() {
    for (const [name, entry] of Object.entries(entries))
      if (isCurrent(name)) yield { name, ...entry, ...contentOf(entry) };
    // By now the bytecode holds every function that has run, and not only the top level.
    for (const [name, { source, script, ...notes }] of compiled)
      yield { name, ...notes, source: Buffer.from(source), bytecode: script.createCachedData() };
  }
  process.once("exit", () => compiled.size > 0 && writeStore(STORE, guard, allModules));
}

// Later versions of Node keep bytecode themselves, and their loader is still changing.
if (Module.enableCompileCache) Module.enableCompileCache(FOLDER);
else if (process.version.startsWith("v20.") && !process.sourceMapsEnabled) cacheModules();
