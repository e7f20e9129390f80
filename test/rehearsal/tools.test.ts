import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { runProcess } from "../../support/processes";
import { ensureAirflow, ensureTerraform } from "../../rehearsal/tools";
import { findProgram } from "../../rehearsal/tools/programs";
import { quoteForShell } from "../../support/shell";
import { judgeTerraform } from "../../support/terraform-version";
import { blocksOf } from "../support/manual";
import { CLI, LAB_CONFIG } from "./harness";
import { PACKAGE_ROOT } from "../../support/package-root";
import { type Files, folderWith } from "../support/files";

/** Asks for a tool on a machine with an empty cache and only these programs. */
function machineWith(programs: Files, settings: Record<string, string> = {}, preamble = "") {
  const bin = folderWith(programs);
  for (const name of Object.keys(programs)) chmodSync(path.join(bin, name), 0o755);
  symlinkSync(findProgram("mkdir")!, path.join(bin, "mkdir"));
  const env = { PATH: bin, HOME: bin, COMPOSER_STACK_CACHE: path.join(bin, "cache"), ...settings };
  const script = `require("./bin/load")("support/user-error"); ${preamble}; require("./bin/load")("rehearsal/tools/which")`;
  const ask = (tool: string) =>
    runProcess(process.execPath, ["-e", script, "which", tool], { env, cwd: PACKAGE_ROOT });
  return { bin, env, ask };
}

/** Lays out what conda would, and only for the platform given. */
const condaFor = (platform: string) => `#!/bin/sh
echo "$*" >> "$HOME/conda-calls"
case "$*" in *${platform}*) ;; *) exit 1 ;; esac
provider="$4/plugins/registry.terraform.io/hashicorp/google/7.33.0/any_amd64"
mkdir -p "$4/bin" "$provider" && : > "$provider/terraform-provider-google_v7.33.0"
`;
const pretend = (platform: string) =>
  `Object.defineProperties(process, { arch: { value: "arm64" }, platform: { value: "${platform}" } })`;

const CLOUD_SHELL_STUB = "#!/bin/sh\necho Follow the instructions to install Terraform v1.15.5\n";
const terraformSaying = (version: string) => `#!/bin/sh\n[ "$1" = version ] && echo Terraform v${version}\n`;

test("with nothing installed, Airflow ends with one line that says what to install", async () => {
  expect(await machineWith({}).ask("airflow-2-python")).toMatchObject({
    exitCode: 1,
    output: expect.stringMatching(
      /^(Setting up .*\n)+A rehearsal needs uv or micromamba .* install either.\n$/,
    ),
  });
});

test.each([
  ["is missing", {}, /terraform is not installed, or not on PATH. To install Terraform, run:\n {2}\S+ .*/],
  ["is Cloud Shell's stub", { terraform: CLOUD_SHELL_STUB }, /only a placeholder.* run:\n {2}\S+ .*/],
  ["is too old", { terraform: terraformSaying("1.5.7") }, /v1.5.7 is older than 1.7.0.* run:\n {2}\S+ .*/],
  ["is offline", { terraform: terraformSaying("1.10.0") }, /could not download the google provider. See .*/],
])("rehearse says what to do when Terraform %s", async (_, programs, advice) => {
  const { bin, env } = machineWith(programs);
  const args = [CLI, "rehearse", "--config", LAB_CONFIG];
  const { exitCode, output } = await runProcess(process.execPath, args, { env, cwd: bin });
  expect(output).toContain("A rehearsal needs Terraform 1.7.0 or later, or else micromamba.\n");
  expect(output).toMatch(advice);
  expect(output).not.toMatch(/ENOENT|\n +at /);
  expect(exitCode).toBe(1);
});

test("the printed install command, and the lab's, put Terraform ahead of the stub, in later shells too", async () => {
  const advice = await judgeTerraform("no-such-program");
  const [labStep] = blocksOf("docs/lab.md", "sh").filter((block) => block.includes("unzip"));
  for (const commands of [advice.usable ? "" : advice.fix, labStep]) {
    const { bin, env } = machineWith({
      terraform: CLOUD_SHELL_STUB,
      real: terraformSaying("1.15.5"),
      curl: '#!/bin/sh\ncase "$3" in */1.15.5/terraform_1.15.5_linux_*.zip) : > "$2" ;; *) exit 22 ;; esac',
      unzip: '#!/bin/sh\n[ -f "$2" ] && mkdir -p "$5" && cp "$HOME/real" "$5/$3"',
    });
    const shell = (script: string) =>
      runProcess("sh", ["-ec", script], { env: { ...env, PATH: `${bin}:/usr/bin:/bin` } });
    expect((await shell(`${commands}\nterraform version`)).output).toMatch(/^Terraform v1.15.5\n$/m);
    expect((await shell(". ~/.bashrc; terraform version")).output).toBe("Terraform v1.15.5\n");
  }
});

test("the user's own Terraform serves when it can get the provider", async () => {
  const { binary, env } = await ensureTerraform();
  const own = `#!/bin/sh\nexec ${quoteForShell(binary)} "$@"\n`;
  const { bin, ask } = machineWith({ terraform: own }, { TF_CLI_CONFIG_FILE: env.TF_CLI_CONFIG_FILE });
  const launcher = (await ask("terraform")).stdout.trim();
  expect(readFileSync(launcher, "utf8")).toContain(path.join(bin, "terraform"));

  const cwd = folderWith({ "main.tf": 'data "google_project" "it" {}' });
  const cached = { ...env, TF_CLI_CONFIG_FILE: path.join(launcher, "../../cli.tfrc") };
  for (const verb of ["init", "validate"]) {
    expect(await runProcess(launcher, [verb], { cwd, env: cached })).toMatchObject({ exitCode: 0 });
  }

  // As in a new Cloud Shell, which keeps the cache but not what was installed outside the home folder.
  writeFileSync(path.join(bin, "terraform"), CLOUD_SHELL_STUB);
  expect((await ask("terraform")).output).toMatch(/again: .*\n.*\n.*only a placeholder/);
});

test("a Terraform that cannot get the provider gives way to conda, which two at once call only once", async () => {
  const { bin, ask } = machineWith({
    terraform: terraformSaying("1.15.5"),
    conda: condaFor("conda-forge"),
  });
  const [first, second] = await Promise.all([ask("terraform"), ask("terraform")]);
  expect([first.exitCode, second.stdout]).toEqual([0, first.stdout]);
  expect(readFileSync(path.join(bin, "conda-calls"), "utf8")).toMatch(/^create .* terraform=1.15.5 .*\n$/);
  expect((await ask("terraform")).output).toBe(first.stdout);
});

test("a failed install shows the installer's words, and is tried again", async () => {
  const { ask } = machineWith({ micromamba: "#!/bin/sh\necho no network; exit 1" });
  for (const result of [await ask("terraform"), await ask("terraform")]) {
    expect(result.output).toMatch(/Could not set up Terraform.*\nno network\nFull log: /);
  }
});

test("a full disk is named, with the way out, and the half-made tool is removed", async () => {
  const micromamba = '#!/bin/sh\nmkdir -p "$4"; echo "write: No space left on device"; exit 1';
  const { env, ask } = machineWith({ micromamba });
  expect((await ask("terraform")).output).toMatch(/the disk is full.*\n.*set COMPOSER_STACK_CACHE to .*\n$/);
  expect(readdirSync(env.COMPOSER_STACK_CACHE).filter((name) => !name.includes("."))).toEqual([]);
});

/** Makes virtual environments that link to ~/python, as the real one links to the machine's Python. */
const UV = `#!/bin/sh
echo "$*" >> "$HOME/uv-calls"
[ "$1" = venv ] || exit 0
mkdir -p "$5/bin" && : > "$HOME/python" && ${findProgram("ln")} -s "$HOME/python" "$5/bin/python"
`;

test("a tool whose Python has gone is set up again, by hash", async () => {
  const { bin, ask } = machineWith({ uv: UV });
  const { stdout: ruff } = await ask("ruff");
  expect((await ask("ruff")).output).toBe(ruff);
  rmSync(path.join(bin, "python"));
  expect((await ask("ruff")).output).toMatch(/^Setting up Ruff and mypy \(again: .*\nSet up /);
  expect(existsSync(path.join(ruff, "../python"))).toBe(true);
  expect(
    readFileSync(path.join(bin, "uv-calls"), "utf8").match(/pip install .*--require-hashes/g),
  ).toHaveLength(2);
});

const condaWithPython = `#!/bin/sh\nmkdir -p "$4/bin" && ${findProgram("ln")} -s ${findProgram("true")} "$4/bin/python"\n`;

test.each([
  ["conda-forge's", condaWithPython, /^venv .*--python \S+\/cache\/python-3\.11-\w+\/bin\/python /m],
  ["left to uv where conda fails", "#!/bin/sh\nexit 1\n", /^venv .*--python 3\.11 /m],
  ["left to uv where conda's does not start", "#!/bin/sh\n", /^venv .*--python 3\.11 /m],
])("a tool's Python is %s", async (_, conda, call) => {
  const { bin, ask } = machineWith({ uv: UV, conda });
  expect((await ask("ruff")).exitCode).toBe(0);
  expect(readFileSync(path.join(bin, "uv-calls"), "utf8")).toMatch(call);
});

test("every Python package is pinned with hashes, and no file names a host", () => {
  const folder = path.join(PACKAGE_ROOT, "rehearsal/tools/requirements");
  const compiled = readdirSync(folder).filter((name) => name.endsWith(".txt"));
  expect(compiled).toContain("airflow-3.txt");
  for (const name of compiled) {
    const lines = readFileSync(path.join(folder, name), "utf8").replaceAll("\\\n", "").trim().split("\n");
    const isPinned = (line: string) => /^[\w.-]+==\S+( +--hash=sha256:[0-9a-f]{64})+ *$/.test(line);
    expect(lines.filter((line) => !line.startsWith("#") && !isPinned(line))).toEqual([]);
  }
});

test("a tool is pruned only when no checkout, process or other tool still uses it", async () => {
  const { bin, env, ask } = machineWith({ uv: UV });
  const cache = env.COMPOSER_STACK_CACHE;
  const [dormant, active, gone] = [folderWith(), folderWith(), path.join(bin, "deleted")];
  const plant = (name: string, daysSinceUse: Record<string, number>, pid = 99_999_999) => {
    const record = path.join(cache, `${name}.users`);
    for (const folder of [record, path.join(cache, name, "bin")]) mkdirSync(folder, { recursive: true });
    for (const file of [`${name}/.installed`, `${name}.log`, `${name}.users/process-${pid}`])
      writeFileSync(path.join(cache, file), "");
    for (const [index, [checkout, days]] of Object.entries(daysSinceUse).entries()) {
      const time = new Date(Date.now() - days * 86_400_000);
      writeFileSync(path.join(record, `checkout-${index}`), checkout);
      utimesSync(path.join(record, `checkout-${index}`), time, time);
    }
  };
  plant("linters-replaced", { [PACKAGE_ROOT]: 20 });
  plant("other-deleted", { [gone]: 20 });
  plant("linters-lastweek", { [PACKAGE_ROOT]: 7, [gone]: 7 });
  plant("linters-shared", { [PACKAGE_ROOT]: 20, [dormant]: 400 });
  plant("linters-running", { [gone]: 20 }, process.pid);
  plant("seldom-used", { [active]: 400 });
  plant("often-used", { [active]: 0 });
  plant("python-linked", { [gone]: 20 });
  writeFileSync(path.join(cache, "python-linked/bin/python"), "");
  symlinkSync(path.join(cache, "python-linked/bin/python"), path.join(cache, "often-used/bin/python"));
  mkdirSync(path.join(cache, "linters-unrecorded"));

  const before = readdirSync(cache);
  expect(await ask("ruff")).toMatchObject({ exitCode: 0 });
  expect(before.filter((name) => !existsSync(path.join(cache, name))).sort()).toEqual(
    ["linters-replaced", "other-deleted"].flatMap((name) => [name, `${name}.log`, `${name}.users`]),
  );
});

test("arm64 falls back on the x86-64 build: through Rosetta on macOS, and with qemu on Linux", async () => {
  const mac = machineWith({ micromamba: condaFor("osx-64") }, {}, pretend("darwin"));
  expect(await mac.ask("terraform")).toMatchObject({ exitCode: 0 });
  const linux = machineWith({ micromamba: condaFor("linux-64") }, {}, pretend("linux"));
  expect((await linux.ask("terraform")).output).toContain(
    "apt-get install qemu-user-static libc6-amd64-cross",
  );
});

test("a package that would break Airflow is refused, as Composer refuses it", async () => {
  await expect(ensureAirflow(2, { sqlalchemy: "==2.0.54" })).rejects.toThrow(/requires `sqlalchemy.*<2.0/);
});

test("any word survives the shell of a launcher", async () => {
  const words = fc.sample(fc.string({ unit: fc.constantFrom(..."'\"\\$` \n*a;!é") }), {
    seed: 1,
    numRuns: 200,
  });
  const { stdout } = await runProcess("sh", ["-c", `printf '%s\\0' ${words.map(quoteForShell).join(" ")}`]);
  expect(stdout.split("\0").slice(0, -1)).toEqual(words);
});
