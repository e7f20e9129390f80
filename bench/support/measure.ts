import { lastLines, type ProcessOptions, runProcess } from "../../support/processes";

/** Its standard output, if it succeeds. */
export async function outputOf(program: string, args: string[], options: ProcessOptions): Promise<string> {
  const { exitCode, stdout, output } = await runProcess(program, args, options);
  if (exitCode !== 0) throw new Error(`${args.join(" ")} failed:\n${lastLines(output, 20)}`);
  return stdout;
}

export function median(values: readonly number[]): number {
  return [...values].sort((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** Prints a Markdown table. */
export function printTable(header: readonly string[], rows: readonly (readonly (string | number)[])[]): void {
  for (const cells of [header, header.map(() => "---"), ...rows]) console.log(`| ${cells.join(" | ")} |`);
  console.log();
}
