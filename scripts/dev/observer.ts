import type { DagRun } from "../airflow/client";
import { describeTask } from "../airflow/follow";
import type { RunObserver } from "../rehearse/dag-runs";

/** Shows each task as it ends or is put off, why it failed, and each hint once, as soon as there is one. */
export class LiveObserver implements RunObserver {
  readonly pace = { shortestRestMs: 40 };
  readonly showsFailures = true;
  readonly runs = new Set<DagRun>();
  private readonly shown = new Set<string>();

  constructor(
    private readonly say: (line: string) => void,
    private readonly hints: () => readonly string[],
  ) {}

  readonly onTask: RunObserver["onTask"] = async (run, task, _, failure) => {
    this.runs.add(run);
    const line = describeTask({ ...task, label: `${run.dagId}.${task.label}` });
    if (line) this.say(line);
    const hasFailed = task.state === "failed" || task.state === "up_for_retry";
    const cause = hasFailed ? await failure() : undefined;
    // A retry that fails in the same way differs only in its last line, which names the log.
    if (cause && this.isNew(`${run.runId} ${cause.slice(0, cause.lastIndexOf("\n"))}`)) this.say(cause);
    this.showHints();
  };

  showHints(): void {
    for (const hint of this.hints()) if (this.isNew(hint)) this.say(hint);
  }

  private isNew(text: string): boolean {
    return !this.shown.has(text) && Boolean(this.shown.add(text));
  }
}
