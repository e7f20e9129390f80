import type { Principal } from "./types";

export interface LoggedRequest {
  /** The method's id in Google's discovery document, such as `storage.objects.rewrite`, or `unknown`. */
  readonly method: string;
  readonly verb: string;
  /** Path and query, percent-decoded. */
  readonly url: string;
  /** The same, as they were sent. Left out for calls to Airflow. */
  readonly sentUrl?: string;
  principal?: Principal;
  /** The JSON that was sent. Left out for uploads and for secret values. */
  body?: string;
  /** 0 until the reply is sent, and for good if the connection was dropped. */
  status: number;
  /** The message of a refusal. */
  error?: string;
  /** The request asked for something that this cloud lacks. */
  unsupported?: boolean;
  bytesIn: number;
  bytesOut: number;
}

export interface FailureRule {
  /** A method id such as `storage.objects.rewrite`, or its start, such as `storage`. @default any */
  readonly method?: string;
  /** A regular expression to find in the percent-decoded path and query. @default any */
  readonly url?: string;
  /** Text to find in the JSON body. @default any */
  readonly body?: string;
  /** The first matching request to hit, counting from 1. @default 1 */
  readonly nth?: number;
  /** How many matching requests to hit from there on. @default 1 */
  readonly times?: number;
  /**
   * An HTTP status refuses the request, `drop` closes the connection, and `hold` keeps it waiting until released.
   * `fail-operation` accepts the request and fails the long operation or job that it starts.
   */
  readonly effect: number | "drop" | "hold" | "fail-operation";
  /** Serves the request first, so that only its reply is lost or held. */
  readonly afterServing?: boolean;
  readonly message?: string;
  /** The `reason` of a refusal, by which some clients decide to retry. */
  readonly reason?: string;
}

function latch(): { opened: Promise<void>; open: () => void } {
  let open = (): void => {};
  return { opened: new Promise((resolve) => (open = resolve)), open };
}

function covers(prefix: string, method: string): boolean {
  return `${method}.`.startsWith(`${prefix}.`);
}

export class InjectedFailure {
  /** How many requests it has hit. */
  hits = 0;
  private matches = 0;
  private ended = false;
  private readonly firstHit = latch();
  private readonly ending = latch();
  /** Resolves when the first request is hit. */
  readonly reached = this.firstHit.opened;
  readonly released = this.ending.opened;

  constructor(readonly rule: FailureRule) {}

  /** Ends the failure, and lets held requests go on. */
  release(): void {
    this.ended = true;
    this.ending.open();
  }

  /** Counts the request if it matches, and says whether it is hit. */
  strikes(request: LoggedRequest): boolean {
    const { method, url, body, nth = 1, times = 1 } = this.rule;
    if (this.ended || (method && !covers(method, request.method))) return false;
    if ((url && !new RegExp(url).test(request.url)) || (body && !request.body?.includes(body))) return false;
    this.matches += 1;
    if (this.matches < nth || this.hits >= times) return false;
    this.hits += 1;
    this.firstHit.open();
    return true;
  }
}

/** What has been asked of the cloud, and what a test has arranged to go wrong. */
export class Traffic {
  readonly requests: LoggedRequest[] = [];
  /** Outside hosts that clients tried to reach through the proxy. */
  readonly refusedHosts: string[] = [];
  /** Milliseconds added to each call, by method id or its start: `{ storage: 50 }`. */
  latencyMs: Record<string, number> = {};
  private failures: InjectedFailure[] = [];

  inject(rule: FailureRule): InjectedFailure {
    const injected = new InjectedFailure(rule);
    this.failures.push(injected);
    return injected;
  }

  /** Ends every failure, removes added latency and empties the log. */
  reset(): void {
    for (const failure of this.failures) failure.release();
    this.failures = [];
    this.latencyMs = {};
    this.requests.length = 0;
  }

  failureFor(request: LoggedRequest): InjectedFailure | undefined {
    return this.failures.find((failure) => failure.strikes(request));
  }

  latencyFor(method: string): number {
    return Object.entries(this.latencyMs).find(([prefix]) => covers(prefix, method))?.[1] ?? 0;
  }
}
