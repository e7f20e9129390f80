import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { spawn } from "@lydell/node-pty";
import type { Checkout } from "./checkout";

export interface Ending {
  readonly exitCode: number;
  readonly output: string;
}

export interface Terminal {
  readonly ended: Promise<Ending>;
  type(keys: string): void;
  /** As when the window is closed, or the connection to Cloud Shell drops. */
  hangUp(): void;
  waitFor(text: string): Promise<void>;
}

/** Runs `npx cdktf ...` in the checkout, on a pseudo-terminal as a person would. */
export async function cdktfInTerminal(
  checkout: Pick<Checkout, "cloud" | "folder">,
  args: string[],
  extra: Record<string, string> = {},
): Promise<Terminal> {
  const env = await checkout.cloud.env({ TF_INPUT: "1", ...extra });
  const terminal = spawn("npx", ["--no", "--", "cdktf", ...args], { cwd: checkout.folder, env, cols: 200 });
  let [raw, isOver] = ["", false];
  const output = (): string => stripVTControlCharacters(raw);
  terminal.onData((text) => (raw += text));
  return {
    ended: new Promise((resolve) =>
      terminal.onExit(({ exitCode, signal }) => {
        isOver = true;
        resolve({ exitCode: signal ? 128 + signal : exitCode, output: output() });
      }),
    ),
    type: (keys) => terminal.write(keys),
    hangUp: () => terminal.kill("SIGHUP"),
    async waitFor(text) {
      while (!output().includes(text)) {
        if (isOver) throw new Error(`It ended without printing "${text}":\n${output()}`);
        await sleep(50);
      }
    },
  };
}
