import { existsSync } from "node:fs";
import { cp, mkdir, readdir, rm, writeFile } from "node:fs/promises";
import path from "node:path";
import { judgeTerraform, TESTED_TERRAFORM } from "../../support/terraform-version";
import { UserError } from "../../support/user-error";
import { MINIMUM_TERRAFORM, PROVIDER_VERSION, TERRAFORM_VERSIONS } from "../../support/versions";
import { ensureInstalled, type Installation } from "./cache";
import { findConda, installPrograms } from "./conda";
import { installLog } from "./folders";
import { findProgram, writeLauncher } from "./programs";

export interface Terraform {
  readonly binary: string;
  /** Makes Terraform and the cdktf CLI use this binary and the cached provider, and ask no outside host. */
  readonly env: Readonly<Record<string, string>>;
}

interface Distribution {
  readonly title: string;
  readonly program: string;
  readonly condaPackage: string;
  /** The host that this distribution puts before `hashicorp/google`. */
  readonly providerNamespace: string;
}

const TERRAFORM: Distribution = {
  title: "Terraform",
  program: "terraform",
  condaPackage: `terraform=${TESTED_TERRAFORM}`,
  providerNamespace: "registry.terraform.io",
};

const OPENTOFU: Distribution = {
  title: "OpenTofu",
  program: "tofu",
  condaPackage: "opentofu=1.11.5",
  providerNamespace: "registry.opentofu.org",
};

/** Where a program and the provider were found, and the words that go before either to run it. */
interface Binaries {
  readonly program: string;
  /** Holds one folder, named for the platform, with the provider in it. */
  readonly providerFolder: string;
  readonly emulator: readonly string[];
}

export const ensureTerraform = (): Promise<Terraform> => ensureDistribution(TERRAFORM);
export const ensureOpenTofu = (): Promise<Terraform> => ensureDistribution(OPENTOFU);

async function ensureDistribution(distribution: Distribution): Promise<Terraform> {
  const folder = await ensureInstalled({
    name: distribution.program,
    title: `${distribution.title} and the google provider ${PROVIDER_VERSION}`,
    pins: `${distribution.condaPackage} ${PROVIDER_VERSION}`,
    async install(installation) {
      const own = await fromOwnInstall(installation, distribution);
      const binaries = "program" in own ? own : await fromConda(installation, distribution, own.whyNot);
      await writeLaunchers(installation.folder, distribution, binaries);
    },
    // The user's own can be removed or downgraded, and Cloud Shell drops all that is outside the home folder.
    stillWorks: async (folder) =>
      existsSync(path.join(folder, "conda")) ||
      (await judgeTerraform(path.join(folder, "bin", distribution.program))).usable,
  });
  const binary = path.join(folder, "bin", distribution.program);
  return {
    binary,
    env: {
      TERRAFORM_BINARY_NAME: binary,
      TF_CLI_CONFIG_FILE: path.join(folder, "cli.tfrc"),
      CHECKPOINT_DISABLE: "1",
      DISABLE_VERSION_CHECK: "true",
      // Each command starts the provider three or four times, and collecting its garbage is a fifth of a plan's work.
      GOGC: "off",
      GOMEMLIMIT: "1GiB",
    },
  };
}

function providerPath({ providerNamespace }: Distribution): string {
  return path.join(providerNamespace, "hashicorp/google", PROVIDER_VERSION);
}

/** `init` under the user's own settings, so that their mirror or plugin cache serves if they have one. */
async function fromOwnInstall(
  { folder, attempt }: Installation,
  distribution: Distribution,
): Promise<Binaries | { readonly whyNot: string }> {
  const program = findProgram(distribution.program) ?? distribution.program;
  const cwd = path.join(folder, "download");
  const terraform = {
    required_version: TERRAFORM_VERSIONS,
    required_providers: { google: { source: "hashicorp/google", version: PROVIDER_VERSION } },
  };
  await mkdir(cwd, { recursive: true });
  await writeFile(path.join(cwd, "main.tf.json"), JSON.stringify({ terraform }));
  const dataFolder = path.join(cwd, "data");
  const quiet = { CHECKPOINT_DISABLE: "1", TF_REGISTRY_DISCOVERY_RETRY: "0", TF_DATA_DIR: dataFolder };
  try {
    // A version manager's shim may not work in a rehearsal, which has a home folder of its own.
    const verdict = await judgeTerraform(program, { cwd, env: { PATH: process.env.PATH, HOME: cwd } });
    if (!verdict.usable) {
      const fix = distribution === TERRAFORM ? ` To install Terraform, run:\n  ${verdict.fix}` : "";
      return { whyNot: `${verdict.problem}.${fix}` };
    }
    const downloaded = path.join(dataFolder, "providers", providerPath(distribution));
    const env = { ...process.env, ...quiet };
    if (!(await attempt(program, ["init", "-input=false"], { cwd, env })) || !existsSync(downloaded))
      return { whyNot: `${program} could not download the google provider. See ${installLog(folder)}` };
    const providerFolder = path.join(folder, "provider");
    await cp(downloaded, providerFolder, { recursive: true, dereference: true });
    return { program, providerFolder, emulator: [] };
  } finally {
    await rm(cwd, { recursive: true });
  }
}

async function fromConda(
  installation: Installation,
  distribution: Distribution,
  whyNotOwn: string,
): Promise<Binaries> {
  const conda = findConda();
  if (!conda) {
    const needed = `${distribution.title} ${MINIMUM_TERRAFORM} or later, or else micromamba`;
    throw new UserError(`A rehearsal needs ${needed}.\n${whyNotOwn}`);
  }
  const prefix = path.join(installation.folder, "conda");
  const packages = [distribution.condaPackage, `terraform-provider-google=${PROVIDER_VERSION}`];
  return {
    emulator: await installPrograms(installation, conda, prefix, packages),
    program: path.join(prefix, "bin", distribution.program),
    providerFolder: path.join(prefix, "plugins", providerPath(TERRAFORM)),
  };
}

/** The mirror holds a launcher, not the provider, which also spares every command a checksum of 130 MB. */
async function writeLaunchers(folder: string, distribution: Distribution, binaries: Binaries): Promise<void> {
  const { program, providerFolder, emulator } = binaries;
  const files = await readdir(providerFolder, { recursive: true });
  const provider = files.find((file) => path.basename(file).startsWith("terraform-provider-google"));
  if (!provider) throw new Error(`no provider was installed in ${providerFolder}`);
  const mirror = path.join(folder, "mirror");
  await writeLauncher(path.join(folder, "bin", distribution.program), [...emulator, program]);
  await writeLauncher(path.join(mirror, providerPath(distribution), provider), [
    ...emulator,
    path.join(providerFolder, provider),
  ]);
  await writeFile(
    path.join(folder, "cli.tfrc"),
    `provider_installation {\n  filesystem_mirror {\n    path = ${JSON.stringify(mirror)}\n  }\n}\n`,
  );
}
