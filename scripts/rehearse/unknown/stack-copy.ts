import { argumentsOf, type Block, joinBlocks, type Json, listOf, splitBlocks } from "./blocks";
import { type Substitution, withPlaceholders } from "./placeholders";
import { Providers } from "./providers";
import { addressIn, referencesIn, valueAt } from "./references";

/** What Terraform gets of a stack. */
export interface Rendered {
  readonly blocks: readonly Block[];
  /** The sections that hold no named blocks. */
  readonly rest: Json;
  /** By the address of the block that has them. */
  readonly placeholders: ReadonlyMap<string, readonly Substitution[]>;
  /** The value that stands in for each reference, whether it is a placeholder or what the stack itself sets. */
  readonly values: ReadonlyMap<string, string>;
}

/** The settings with which a resource refuses to be destroyed. */
const PROTECTIONS = [
  { name: "prevent_destroy", on: true, off: false },
  { name: "deletion_protection", on: true, off: false },
  { name: "deletion_policy", on: "PREVENT", off: "DELETE" },
] as const;
type Protection = (typeof PROTECTIONS)[number];

/** Tells the library's part of a stack from the user's. */
export interface Ownership {
  /** Whether the library knows nothing of a resource's kind, or did not declare a data source. */
  isUnknown(block: Block): boolean;
  isOurProvisioner(block: Block, provisioner: Json): boolean;
}

/** What has been decided about a copy, as JSON. */
export interface Decisions {
  readonly leftOut: readonly [address: string, reason: string][];
  readonly unanswered: readonly string[];
  readonly omittedArguments: readonly string[];
  readonly unprotected: readonly [address: string, settings: readonly Protection[]][];
  readonly assumedApis: readonly string[];
}

const isResource = ({ keys }: Block): boolean => keys[0] === "resource" || keys[0] === "data";

function stringsIn(value: unknown): string[] {
  return [value].flat().filter((item) => typeof item === "string");
}

/** A rehearsal's copy of a stack's Terraform JSON, from which what cannot be rehearsed is left out. */
export class StackCopy {
  /** Why each block is left out, by its address. */
  readonly leftOut: Map<string, string>;
  /** References to values that only Google Cloud fills in. */
  readonly unanswered: Set<string>;
  /** Arguments, as `ADDRESS ARGUMENT`, that do not accept a placeholder. */
  readonly omittedArguments: Set<string>;
  /** By address, the settings that are switched off because they would stop the destroy of the rest. */
  readonly unprotected: Map<string, readonly Protection[]>;
  /** APIs, as `PROJECT/API`, that a resource of an unknown kind uses before the stack has enabled them. */
  readonly assumedApis: Set<string>;
  readonly providers: Providers;
  private readonly blocks: ReadonlyMap<string, Block>;
  private readonly rest: Json;

  constructor(
    json: Json,
    private readonly ownership: Ownership,
    earlier?: Decisions,
  ) {
    const { blocks, rest } = splitBlocks(json);
    this.blocks = new Map(blocks.map((block) => [block.address, block]));
    this.rest = rest;
    this.providers = new Providers(json);
    this.leftOut = new Map(earlier?.leftOut);
    this.unanswered = new Set(earlier?.unanswered);
    this.omittedArguments = new Set(earlier?.omittedArguments);
    this.unprotected = new Map(earlier?.unprotected);
    this.assumedApis = new Set(earlier?.assumedApis);
    for (const block of blocks) {
      const reason = this.whyItCannotRun(block);
      if (reason) this.leaveOut(block.address, reason);
    }
  }

  get decisions(): Decisions {
    return {
      leftOut: [...this.leftOut],
      unanswered: [...this.unanswered],
      omittedArguments: [...this.omittedArguments],
      unprotected: [...this.unprotected],
      assumedApis: [...this.assumedApis],
    };
  }

  /** Grows with each thing that is decided about the copy. */
  get decisionCount(): number {
    return Object.values(this.decisions).flat().length;
  }

  /** The google resources and data sources of unknown kinds that are still in. */
  get unknown(): string[] {
    return this.kept
      .filter((block) => isResource(block) && block.keys[1] !== "terraform_data")
      .filter((block) => this.ownership.isUnknown(block))
      .map(({ address }) => address);
  }

  /** The resources that are still in, but without provisioners that the user gave them. */
  get withUsersProvisioners(): string[] {
    return this.kept
      .filter((block) => isResource(block))
      .filter((block) => listOf(argumentsOf(block).provisioner).length > this.ourProvisioners(block).length)
      .map(({ address }) => address);
  }

  /** The resources that are created here, and would be imported on Google Cloud. */
  get notImported(): string[] {
    const { unknown } = this;
    return listOf(this.rest.import)
      .map(({ to }) => addressIn(String(to)))
      .filter((address) => unknown.includes(address));
  }

  /** Also leaves out the blocks whose number of instances depends on it. */
  leaveOut(address: string, reason: string): void {
    if (this.leftOut.has(address)) return;
    this.leftOut.set(address, reason);
    for (const block of this.kept.filter(isResource)) {
      const { count, for_each } = argumentsOf(block);
      const needed = referencesIn([count, for_each]).filter((each) => this.configured(each) === undefined);
      if (needed.some((reference) => addressIn(reference) === address))
        this.leaveOut(block.address, `how many there are depends on ${address}`);
    }
  }

  /** Without its environment, there would be nothing left to rehearse a stack's DAGs in. */
  leaveOutIfDispensable(address: string, reason: string): void {
    if (!address.startsWith("google_composer_environment.")) this.leaveOut(address, reason);
  }

  /** Switches off a deployed resource's protection, which some types have by default. Returns whether it had any. */
  unprotect(address: string, attributes: Json | undefined): boolean {
    const block = this.blocks.get(address);
    if (block?.keys[0] !== "resource" || !attributes || this.unprotected.has(address)) return false;
    const settings = { ...attributes, ...listOf(argumentsOf(block).lifecycle)[0] };
    const protections = PROTECTIONS.filter(({ name, on }) => settings[name] === on);
    if (protections.length > 0) this.unprotected.set(address, protections);
    return protections.length > 0;
  }

  /** The addresses of the blocks that a block refers to or depends on. */
  needsOf(address: string): string[] {
    const block = this.blocks.get(address);
    const references = block && [...referencesIn(block.body), ...stringsIn(argumentsOf(block).depends_on)];
    return (references ?? []).map(addressIn).filter((needed) => this.blocks.has(needed));
  }

  /** The references, in what is still in, to attributes that a resource's own block does not set. */
  computedReferences(): string[] {
    return referencesIn(this.kept.map(({ body }) => body)).filter((reference) => {
      const block = this.blocks.get(addressIn(reference));
      return block && !valueAt(block.body, reference);
    });
  }

  render(): Rendered {
    const placeholders = new Map<string, Substitution[]>();
    const values = new Map<string, string>();
    const substituted = (address: string, original: unknown): unknown => {
      const { body, made } = withPlaceholders(original, {
        isMissing: (reference) => this.leftOut.has(addressIn(reference)) || this.unanswered.has(reference),
        configured: (reference) => this.configured(reference),
        omits: (argument) => this.omittedArguments.has(`${address} ${argument}`),
        used: values,
      });
      if (made.length > 0) placeholders.set(address, made);
      return body;
    };
    const blocks = this.kept.map((block) => ({
      ...block,
      body: substituted(block.address, isResource(block) ? this.resourceBody(block) : block.body),
    }));
    const { notImported } = this;
    const staying = (section: string, dropped: readonly string[]): Json[] | undefined => {
      const entries = listOf(this.rest[section]).filter(({ to }) => !dropped.includes(addressIn(String(to))));
      return entries.length > 0 ? entries : undefined;
    };
    const rest = substituted("the stack", {
      ...this.rest,
      ...this.providers.sections,
      import: staying("import", [...this.leftOut.keys(), ...notImported]),
      moved: staying("moved", [...this.leftOut.keys()]),
    }) as Json;
    return { blocks, rest, placeholders, values };
  }

  toJSON(): Json {
    const { blocks, rest } = this.render();
    return joinBlocks(blocks, rest);
  }

  private get kept(): Block[] {
    return [...this.blocks.values()].filter(({ address }) => !this.leftOut.has(address));
  }

  private whyItCannotRun(block: Block): string | undefined {
    const [section, type] = block.keys;
    if (section === "module") return "a rehearsal installs no modules";
    if (section === "check") return "a rehearsal runs no check blocks";
    if (section === "variable" && !("default" in argumentsOf(block))) return "the variable has no default";
    if (section !== "ephemeral" && !isResource(block)) return undefined;
    if (type === "terraform_remote_state") return "a rehearsal reads no other state";
    const provider = this.providers.missingFor(block);
    if (provider) return `a rehearsal has the google provider only, not ${provider}`;
    return section === "ephemeral" ? "a rehearsal opens no ephemeral resources" : undefined;
  }

  /** The value of a resource's attribute, if its block sets it to plain text. */
  private configured(reference: string): string | undefined {
    const block = this.blocks.get(addressIn(reference));
    if (!block || !isResource(block)) return undefined;
    const value = valueAt(block.body, reference);
    return typeof value === "string" && !/[$%]\{/.test(value) ? value : undefined;
  }

  private ourProvisioners(block: Block): Json[] {
    return listOf(argumentsOf(block).provisioner).filter((each) =>
      this.ownership.isOurProvisioner(block, each),
    );
  }

  private resourceBody(block: Block): Json {
    const { depends_on, lifecycle, ...body } = argumentsOf(block);
    const isKept = (reference: string): boolean => !this.leftOut.has(addressIn(reference));
    const provisioners = this.ourProvisioners(block);
    // What had to wait for something that is left out still waits for all that that waited for.
    const inherited = this.needsOf(block.address)
      .filter((address) => this.leftOut.has(address))
      .flatMap((address) => this.keptNeedsOf(address, new Set()));
    const dependsOn = [...new Set([...stringsIn(depends_on).filter(isKept), ...inherited])];
    const rules = { ...listOf(lifecycle)[0] };
    rules.replace_triggered_by &&= stringsIn(rules.replace_triggered_by).filter(isKept);
    for (const { name, off } of this.unprotected.get(block.address) ?? [])
      (name === "prevent_destroy" ? rules : body)[name] = off;
    if (provisioners.length === 0) body.connection = undefined;
    return {
      ...body,
      ...(dependsOn.length > 0 && { depends_on: dependsOn }),
      provisioner: provisioners.length > 0 ? provisioners : undefined,
      ...(lifecycle !== undefined && { lifecycle: rules }),
    };
  }

  private keptNeedsOf(address: string, seen: Set<string>): string[] {
    const block = this.blocks.get(address);
    if (!block || seen.has(address)) return [];
    seen.add(address);
    if (isResource(block) && !this.leftOut.has(address)) return [address];
    return this.needsOf(address).flatMap((needed) => this.keptNeedsOf(needed, seen));
  }
}
