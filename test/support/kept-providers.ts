import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { serveShortSchema } from "./short-schema";

type Variables = Record<string, string | undefined>;

const INSTALLED = ".terraform/providers/registry.terraform.io/hashicorp/google";

/**
 * Google's provider, left running for each Terraform folder. Terraform otherwise starts it three or four times for
 * each command, which is half of what a plan costs.
 */
export class KeptProviders {
  private readonly addresses = new Map<string, Promise<Variables>>();
  private readonly running = new Set<ChildProcess>();

  /**
   * The variables that attach Terraform to the provider that `init` installed in `folder`; none before that. The
   * provider keeps the `env` of the first call.
   */
  async attachIn(folder: string, env: Variables): Promise<Variables> {
    if (!existsSync(path.join(folder, INSTALLED))) return {};
    if (!this.addresses.has(folder)) this.addresses.set(folder, this.start(folder, env));
    return this.addresses.get(folder)!;
  }

  async stop() {
    await Promise.all([...this.running].map((provider) => (provider.kill("SIGINT"), once(provider, "exit"))));
  }

  private async start(folder: string, env: Variables) {
    const onlyEntryOf = (parent: string) => path.join(parent, readdirSync(parent)[0]!);
    const forPlatform = onlyEntryOf(onlyEntryOf(path.join(folder, INSTALLED)));
    const provider = spawn(onlyEntryOf(forPlatform), ["-debug"], {
      // The paths of the files that it uploads start here.
      cwd: folder,
      env: { ...env, GOGC: "300" },
      stdio: ["ignore", "pipe", "ignore"],
    });
    this.running.add(provider.once("exit", () => this.running.delete(provider)));
    for await (const line of createInterface(provider.stdout)) {
      const address = /TF_REATTACH_PROVIDERS='(.*)'/.exec(line)?.[1];
      if (!address) continue;
      const attachment = JSON.parse(address);
      const { Addr } = Object.values<any>(attachment)[0];
      const socket = `${Addr.String}-short`;
      provider.once("exit", await serveShortSchema(socket, Addr.String));
      Addr.String = socket;
      return { TF_REATTACH_PROVIDERS: JSON.stringify(attachment) };
    }
    throw new Error(`The provider in ${forPlatform} ended without giving its address`);
  }
}
