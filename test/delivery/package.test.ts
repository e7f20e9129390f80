import { cpSync, existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { parse } from "yaml";
import { runProcess } from "../../support/processes";
import { PIPELINES } from "../../stacks/config/pipelines";
import { PACKAGE_ROOT } from "../../support/package-root";
import { parseState, recordedIn } from "../../support/state/terraform-state";
import { copyExample, EXAMPLE, expectEveryPipelineToPass } from "../rehearsal/all-pipelines";
import { startTestCloud, TEST_PROJECT } from "../support/cloud";
import { cdktfInTerminal } from "../support/terminal";
import { folderWith, readStack, writeFiles } from "../support/synth";

// The only tests that use npm's cache or registry, to install the package's dependencies.

const INSTALL = ["install", "--prefer-offline", "--no-audit", "--no-fund"];

async function run(cwd: string, program: string, args: string[], env: Record<string, string> = {}) {
  const { exitCode, stdout, output } = await runProcess(program, args, {
    cwd,
    env: { ...process.env, ...env },
  });
  if (exitCode !== 0) throw new Error(`${program} ${args.join(" ")} exited with ${exitCode}:\n${output}`);
  return stdout;
}

const npx = (cwd: string, ...args: string[]) => run(cwd, "npx", ["--no", "--", ...args]);
const readJson = (...parts: string[]) => JSON.parse(readFileSync(path.join(...parts), "utf8"));

async function commitAll(folder: string) {
  await run(folder, "git", ["init"]);
  await run(folder, "git", ["add", "--all"]);
  const identity = ["user.name=test", "user.email=test@example.com", "commit.gpgsign=false"].flatMap(
    (setting) => ["-c", setting],
  );
  await run(folder, "git", [...identity, "commit", "--message=test"]);
}

/** What a clone would hold if the working tree were committed, after `npm ci`. */
async function cloneOfWorkingTree() {
  const folder = folderWith();
  const listed = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  for (const file of (await run(PACKAGE_ROOT, "git", listed)).split("\0")) {
    const source = path.join(PACKAGE_ROOT, file);
    if (file && existsSync(source)) cpSync(source, path.join(folder, file));
  }
  symlinkSync(path.join(PACKAGE_ROOT, "node_modules"), path.join(folder, "node_modules"));
  await run(folder, "node", ["bin/prepare.js"], { npm_command: "ci", INIT_CWD: folder });
  return folder;
}

describe("the package", () => {
  let checkout: string;
  let isBuiltByOwnInstall: boolean;
  let packed: { filename: string; files: { path: string }[] };
  /** A clone of a project that `init` started, after `npm ci`. */
  let project: string;

  /** From the tarball, unpacked beside the checkout's dependencies, which saves installing them twice. */
  const init = (folder: string) =>
    run(folder, "node", [path.join(checkout, "package/bin/composer-stack.js"), "init"]);

  beforeAll(async () => {
    checkout = await cloneOfWorkingTree();
    isBuiltByOwnInstall = existsSync(path.join(checkout, "dist"));
    [packed] = JSON.parse(await run(checkout, "npm", ["pack", "--json"]));
    const tarball = path.join(checkout, packed.filename);
    await run(checkout, "tar", ["-xzf", tarball]);

    const first = folderWith({ "package.json": "{}" });
    await run(first, "npm", [...INSTALL, "--package-lock-only", tarball]);
    await init(first);
    await run(first, "npm", [...INSTALL, "--package-lock-only"]);
    // Another clone has only what was committed.
    rmSync(tarball);
    project = folderWith();
    cpSync(first, project, { recursive: true });
    await run(project, "npm", ["ci", ...INSTALL.slice(1)]);
  });

  test("is built by npm pack and not by a checkout's own install, and holds no tests or TypeScript", () => {
    expect(isBuiltByOwnInstall).toBe(false);
    const unwanted = /^(test|bench|tools)\/|^(?!examples).*(?<!\.d)\.ts$/;
    expect(packed.files.filter((file) => unwanted.test(file.path))).toEqual([]);
  });

  test("puts a copy of itself in a new project that has no source for it", async () => {
    const empty = folderWith();
    await init(empty);
    expect(readdirSync(path.join(empty, "vendor"))).toEqual([packed.filename]);
  });

  test("leaves a git URL as a project's source for it", async () => {
    const dependencies = { "composer-stack": "git+https://example.com/composer-stack.git#v1" };
    const folder = folderWith({ "package.json": JSON.stringify({ dependencies }) });
    await init(folder);
    expect(readJson(folder, "package.json").dependencies).toMatchObject(dependencies);
  });

  test("starts a project that has one CDKTF and the workflows, passes check, and needs no second init", async () => {
    const installed = Object.keys(readJson(project, "package-lock.json").packages);
    // The cdktf CLI, another process, keeps a copy of `constructs` to itself.
    const shared = /node_modules\/(cdktf|constructs|@cdktf\/provider-google)$/;
    expect(
      installed.filter((folder) => shared.test(folder) && !/cli|commons|hcl|generator/.test(folder)).sort(),
    ).toEqual(["node_modules/@cdktf/provider-google", "node_modules/cdktf", "node_modules/constructs"]);
    const pty = readJson(project, "node_modules/@cdktf/node-pty-prebuilt-multiarch/package.json");
    expect(pty.name).toBe("@lydell/node-pty");
    expect(readdirSync(path.join(project, ".github/workflows"))).toEqual(readdirSync(".github/workflows"));
    await npx(project, "composer-stack", "check");
    expect(await npx(project, "composer-stack", "init")).not.toMatch(/wrote|added/);
  });

  test("lets npx cdktf synthesize the project, and save its state at a Ctrl-C in the deploy", async () => {
    const cloud = await startTestCloud();
    try {
      const creation = cloud.traffic.inject({
        method: "storage.buckets.insert",
        effect: "hold",
        afterServing: true,
      });
      const terminal = await cdktfInTerminal({ cloud, folder: project }, ["deploy", "--auto-approve"], {
        GOOGLE_CLOUD_PROJECT: TEST_PROJECT,
      });
      await Promise.race([creation.reached, terminal.ended]);
      terminal.type("\x03");
      await terminal.waitFor("Interrupt received");
      creation.release();
      expect(await terminal.ended).toMatchObject({
        exitCode: 130,
        output: expect.not.stringContaining("wrapper"),
      });
    } finally {
      await cloud.stop();
    }
    expect(Object.keys(readStack(path.join(project, "cdktf.out"), "dev").objects)).toEqual(["dags/hello.py"]);
    const state = readFileSync(
      path.join(project, ".composer-stack/state", TEST_PROJECT, "dev.tfstate"),
      "utf8",
    );
    expect(recordedIn(parseState(state)).map(({ type }) => type)).toContain("google_storage_bucket");
  });

  test("is a library with types, in which the example and the manual's app compile and run", async () => {
    cpSync("examples/library", path.join(project, "app"), { recursive: true });
    writeFiles(project, {
      "app/main.ts": readFileSync("examples/library/main.ts", "utf8").replace(
        "../../index",
        "composer-stack",
      ),
      "app/manual.ts": /```ts\n(import[^`]+)```/.exec(readFileSync("docs/library.md", "utf8"))![1],
    });
    const flags = "--strict --skipLibCheck --module node16 --target es2022 --lib es2022 --types node".split(
      " ",
    );
    await run(project, "node", [
      require.resolve("typescript/bin/tsc"),
      ...flags,
      "app/main.ts",
      "app/manual.ts",
    ]);
    await run(project, "node", ["app/main.js"]);
    expect(readStack(path.join(project, "cdktf.out"), "analytics").objects).toHaveProperty([
      "dags/order_totals.py",
    ]);
    await run(project, "node", ["app/manual.js"]);
    expect(
      readStack(path.join(project, "cdktf.out"), "reporting").objects["dags/daily_report.json"],
    ).toContain("@daily");
    const exported = await run(project, "node", ["--print", 'Object.keys(require("composer-stack")).join()']);
    expect(exported.trim().split(",")).toEqual(
      expect.arrayContaining(Object.values(PIPELINES).map(({ name }) => name)),
    );
  });

  test("rehearses the config and the DAG that init wrote, with every other pipeline, on Airflow 3", async () => {
    const config = parse(readFileSync(path.join(project, "composer-stack.yaml"), "utf8"));
    copyExample(path.join(project, "node_modules/composer-stack"), project, (demo) => {
      // The DAG that `init` wrote has this pipeline's id.
      delete demo.pipelines.hello;
      Object.assign(config.stacks.dev, { project: demo.project, pipelines: demo.pipelines });
      return config;
    });
    cpSync(path.join(project, "dags/hello.py"), path.join(project, "examples/dags/hello.py"));

    const report = await npx(project, "composer-stack", "rehearse", "--json", "--config", EXAMPLE);

    expectEveryPipelineToPass(report, "3.3.1 in composer-dev");
  });
});

// To build a package from git, npm first installs all of its dependencies in the clone. So this one has our
// scripts, list of files and compiler settings around one line of source, and depends on the compiler alone.
test("an install from a git URL builds the package", async () => {
  const { name, version, main, bin, files, scripts, devDependencies } = readJson(
    PACKAGE_ROOT,
    "package.json",
  );
  const compiler = { typescript: devDependencies.typescript, "@types/node": devDependencies["@types/node"] };
  const repository = folderWith({
    "package.json": JSON.stringify({ name, version, main, bin, files, scripts, devDependencies: compiler }),
    "index.ts": 'export const built: string = "from git";',
  });
  for (const kept of ["bin", ".gitignore", "tsconfig.json", "tsconfig.build.json"]) {
    cpSync(path.join(PACKAGE_ROOT, kept), path.join(repository, kept), { recursive: true });
  }
  await commitAll(repository);
  const project = folderWith({ "package.json": "{}" });

  await run(project, "npm", [...INSTALL, `git+${pathToFileURL(repository)}`]);

  expect(await run(project, "node", ["--print", 'require("composer-stack").built'])).toBe("from git\n");
});
