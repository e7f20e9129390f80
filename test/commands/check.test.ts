import { readdirSync, truncateSync } from "node:fs";
import path from "node:path";
import { gzipSync } from "node:zlib";
import { stringify } from "yaml";
import { PACKAGE_ROOT } from "../../support/package-root";
import { runProcess } from "../../support/processes";
import { expectSuccess, LAB_CONFIG, runCli } from "../rehearsal/harness";
import { type Files, folderWith } from "../support/synth";
import { zipOf } from "../support/zip";

const NO_PROJECT = { GOOGLE_CLOUD_PROJECT: "", COMPOSER_STACK_CONFIG: "" };
const check = (folder: string, ...args: string[]) => runCli(["check", ...args], folder, NO_PROJECT);
const project = (config: object, files: Files = {}) =>
  folderWith({ ...files, "composer-stack.yaml": stringify(config) });

test("the shipped config passes with no project, and nothing is left behind", async () => {
  const [folder, temporary] = [folderWith(), folderWith()];
  const outcome = await runCli(["check", "--config", LAB_CONFIG], folder, {
    ...NO_PROJECT,
    TMPDIR: temporary,
  });
  expectSuccess(outcome);
  expect(outcome.output).toMatch(/^✓ lab: \d+ files, 3 variables\n$/);
  expect([...readdirSync(folder), ...readdirSync(temporary)]).toEqual([]);
});

test("every problem is named with its line, as text and as JSON", async () => {
  const folder = project({
    stacks: { dev: { project: "acme-dev", regoin: "x", environment: { size: "huge" } } },
  });
  const [text, json] = await Promise.all([check(folder), check(folder, "--json")]);
  const { ok, problems } = JSON.parse(json.stdout);
  expect([text.exitCode, json.exitCode, ok]).toEqual([1, 1, false]);
  expect(problems.sort()).toEqual([
    expect.stringMatching(/yaml:4.*regoin/),
    expect.stringMatching(/yaml:6.*size/),
  ]);
  expect(text.output.trim().split("\n").sort()).toEqual(problems);
});

test("a problem that only shows once the stacks are built is found", async () => {
  const stack = { project: "acme-dev", environment: { name: "shared" } };
  const { exitCode, output } = await check(project({ stacks: { one: stack, two: stack } }));
  expect([exitCode, output]).toEqual([1, expect.stringContaining("which stack one owns too")]);
});

test("it checks every stack, or the one that is named", async () => {
  const folder = project({ stacks: { one: { project: "acme-one" }, two: { project: "acme-two" } } });
  const [all, one, none] = await Promise.all([check(folder), check(folder, "two"), check(folder, "three")]);
  expect([all.output.match(/✓ \w+/g), one.output.match(/✓ \w+/g)]).toEqual([["✓ one", "✓ two"], ["✓ two"]]);
  expect(none).toMatchObject({ exitCode: 1, output: expect.stringContaining("has one, two") });
});

test("secrets in the config and in a dbt profile are refused, and never printed", async () => {
  const envVariables = {
    SLACK_WEBHOOK_URL: ["https://hooks.slack.com/services/T000/B000", "FAKE".repeat(6)].join("/"),
    SNOWFLAKE_PASS: "hunter2",
    DB_PASSWORD_PROD: "hunter2",
  };
  const dev = { project: "acme-dev", variables: { pageToken: "abc" } };
  const [settings, files] = await Promise.all([
    check(project({ stacks: { dev: { ...dev, environment: { envVariables } } } }), "--json"),
    check(
      project({ stacks: { dev: { ...dev, dags: "dags" } } }, { "dags/profiles.yml": "password: hunter2" }),
    ),
  ]);
  expect(JSON.parse(settings.stdout).problems).toEqual(
    Object.keys(envVariables).map((name) => expect.stringContaining(`${name}: looks like a secret`)),
  );
  expect(files.output).toMatch(/profiles.yml:1 seems to hold a password.*add dags\/profiles.yml to/);
  expect([settings.exitCode, files.exitCode]).toEqual([1, 1]);
  expect(settings.output + files.output).not.toMatch(/hunter2|FAKE/);
});

test("a secret in a zip is refused, and what is not searched is listed", async () => {
  const dev = { project: "acme-dev", dags: "dags", buckets: { dags: {} } };
  const files = {
    "dags/a.zip": zipOf({ "dag.py": "", "db.yml": "password: >-\n  hunter2" }),
    "dags/rows.gz": gzipSync("1,2"),
  };
  const [refused, passed] = await Promise.all([
    check(project({ stacks: { dev } }, files)),
    check(project({ stacks: { dev: { ...dev, notSecret: ["dags/a.zip/db.yml"] } } }, files)),
  ]);
  expect([refused.exitCode, passed.exitCode]).toEqual([1, 0]);
  expect(refused.output).toContain("dags/a.zip/db.yml:1 seems to hold a password");
  expect(passed.output.trimEnd().split("\n")).toEqual([
    "✓ dev: 2 files, 1 variable",
    "  not searched for secrets: dags/rows.gz (gzip files are not unpacked)",
    "  not searched for secrets: dags/a.zip/db.yml (listed under notSecret)",
  ]);
});

test("check and cdktf say which files are left out, and when the rest are over 100 MB in all", async () => {
  const names = [
    "a.py",
    "big.bin",
    ".env",
    "a.py.bak",
    "venv/pyvenv.cfg",
    "__pycache__/a",
    "b/__pycache__/a",
  ];
  const app = `node ${JSON.stringify(path.join(PACKAGE_ROOT, "bin/synth.js"))}`;
  const folder = project(
    { stacks: { dev: { project: "acme-dev", dags: "dags", plugins: "plugins" } } },
    {
      ...Object.fromEntries(names.map((name) => [`dags/${name}`, ""])),
      "plugins/big.bin": "",
      "cdktf.json": JSON.stringify({
        language: "typescript",
        app,
        projectId: "a",
        sendCrashReports: "false",
      }),
    },
  );
  for (const name of ["dags", "plugins"]) truncateSync(path.join(folder, name, "big.bin"), 51 * 2 ** 20);
  const [text, json, synth] = await Promise.all([
    check(folder),
    check(folder, "--json"),
    runProcess(path.join(PACKAGE_ROOT, "node_modules/.bin/cdktf"), ["synth"], {
      cwd: folder,
      env: { ...process.env, ...NO_PROJECT, CHECKPOINT_DISABLE: "1", DISABLE_VERSION_CHECK: "true" },
    }),
  ]);
  expect([text.exitCode, synth.exitCode]).toEqual([0, 0]);
  expect(text.output.trimEnd().split("\n")).toEqual([
    "✓ dev: 3 files, 0 variables",
    "  not uploaded: dags/.env (credentials)",
    "  not uploaded: dags/a.py.bak (backup)",
    "  not uploaded: dags/venv/ (virtual environment)",
    "  not uploaded: __pycache__/ (caches and tools' files)",
    expect.stringMatching(/warning: dags\/ and plugins\/ hold 102 MB.*dags\/big.bin, plugins\/big.bin/),
  ]);
  expect(JSON.parse(json.stdout).stacks[0].leftOut).toContainEqual({
    name: "dags/b/__pycache__/",
    reason: "cache",
  });
  expect(synth.output).toMatch(/Not uploaded: dags\/.env \(credentials\).*hold 102 MB/s);
  expect(synth.output).not.toContain("__pycache__");
});

test("the bootstrap stack can be checked, and a command that stops early still answers in JSON", async () => {
  const config = ["--config", path.join(PACKAGE_ROOT, "examples/production/composer-stack.yaml")];
  expect(await check(folderWith(), "bootstrap", ...config)).toMatchObject({
    exitCode: 0,
    output: "✓ bootstrap\n",
  });
  for (const command of [
    ["describe", "bootstrap"],
    ["verify", "bootstrap"],
    ["run", "bootstrap", "dag"],
  ]) {
    const { exitCode, stdout } = await runCli([...command, ...config, "--json"], folderWith());
    expect([exitCode, JSON.parse(stdout)]).toEqual([
      1,
      { ok: false, problems: [expect.stringContaining("cdktf diff bootstrap")] },
    ]);
  }
});

test("each command is in the help, and has its own", async () => {
  const folder = folderWith();
  const { output } = await runCli(["--help"], folder);
  for (const name of ["check", "describe", "doctor", "verify", "sync"]) {
    expect(output).toMatch(new RegExp(`^  ${name} `, "m"));
    expect(await runCli([name, "--help"], folder)).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/--config.*--json/s),
    });
  }
});
