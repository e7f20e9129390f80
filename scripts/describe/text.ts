import { counted, firstFew } from "../../support/counted";
import type { Range, StandingCost, UsageCost } from "../../support/manifest";
import type { DescribedGrant } from "./access";

interface Cost extends StandingCost {
  readonly usage: readonly UsageCost[];
}

export interface Description {
  readonly stack: string;
  readonly project: string;
  readonly region?: string;
  readonly disposable: boolean;
  readonly isProtected: boolean;
  readonly resources: readonly {
    readonly kind: string;
    readonly name: string;
    readonly detail?: string;
    readonly address: string;
    readonly origin: string;
    /** Otherwise `kind` is Terraform's type, and `name` the address. */
    readonly isKnown: boolean;
  }[];
  readonly files: readonly string[];
  readonly variables: readonly string[];
  readonly pools: readonly string[];
  readonly connections: readonly string[];
  readonly dags: readonly string[];
  readonly access: readonly DescribedGrant[];
  readonly accessNotes: readonly string[];
  readonly diagram: string;
  /** Of the environment and its pipelines, if the stack has one. */
  readonly cost?: Cost;
}

const WIDTH = 110;
const MOST_NAMES = 12;

/** Rows of two columns, of which the second wraps. */
function table(rows: readonly (readonly [string, string])[], indent = "  "): string[] {
  const width = Math.max(...rows.map(([left]) => left.length)) + 2;
  const words = new RegExp(`\\S.{0,${Math.max(40, WIDTH - width - indent.length)}}(?= |$)|\\S+`, "g");
  return rows.flatMap(([left, right]) =>
    (right.match(words) ?? [""]).map((line, index) =>
      (indent + (index === 0 ? left : "").padEnd(width) + line).trimEnd(),
    ),
  );
}

const some = (names: readonly string[]): string => firstFew(names, MOST_NAMES);

function dollars({ least, most }: Range): string {
  return least === most ? `$${least.toFixed(2)}` : `$${least.toFixed(2)} to $${most.toFixed(2)}`;
}

function creates({ resources, files, variables, pools, connections, dags }: Description): string[] {
  const apis = resources
    .filter(({ kind }) => kind === "API")
    .map(({ name }) => name.replace(".googleapis.com", ""));
  const rows = resources
    .filter(({ kind, isKnown }) => isKnown && kind !== "API")
    .map(({ kind, name, detail }): [string, string] => [kind, detail ? `${name} (${detail})` : name]);
  const lists = {
    APIs: some(apis),
    files: files.length > 0 ? counted(files.length, "file") : "",
    "pipeline DAGs": some(dags),
    variables: some(variables),
    pools: some(pools),
    connections: some(connections),
  };
  return table([...rows, ...Object.entries(lists).filter(([, text]) => text)]);
}

function unknownResources({ resources }: Description): string[] {
  const unknown = resources.filter(({ isKnown }) => !isKnown);
  if (unknown.length === 0) return [];
  const title = "Also creates, of kinds that composer-stack does not know, check or price";
  return [title, ...table(unknown.map(({ address, origin }) => [address, `from ${origin}`]))];
}

function grants({ access, accessNotes }: Description): string[] {
  const byMember = [...new Set(access.map(({ member }) => member))].flatMap((member) => {
    const rows = access
      .filter((grant) => grant.member === member)
      .map(({ kind, on, role, allows }): [string, string] => [
        role.replace("roles/", ""),
        `on the ${kind} ${on}${allows ? `: ${allows}` : ""}`,
      ]);
    return [`  ${member}`, ...table(rows, "    ")];
  });
  return [...byMember, "", ...accessNotes.map((note) => `  ${note}`)];
}

function costs({ dcus, perMonth, usage, notes }: Cost): string[] {
  const busy = perMonth.most > perMonth.least ? `, and $${perMonth.most} with every worker running` : "";
  return [
    ...table([
      ["standing", `about $${perMonth.least} a month while idle (an estimate: ${dcus.least} DCUs)${busy}`],
      ...usage.map(({ work, unit, price, detail }): [string, string] => [
        work,
        [price ? `${dollars(price)} for each ${unit}` : "no list price", detail].filter(Boolean).join(", "),
      ]),
    ]),
    "",
    ...notes.map((note) => `  ${note}`),
  ];
}

export function asText(description: Description): string {
  const { stack, project, region, disposable, isProtected, diagram, cost } = description;
  const protection = isProtected
    ? "protected: destroy is refused"
    : `${disposable ? "disposable" : "not protected"}: destroy deletes its data`;
  return [
    [`Stack ${stack} in ${[project, region].filter(Boolean).join(", ")}; ${protection}`],
    ["Creates", ...creates(description)],
    unknownResources(description),
    ["Who can touch what", ...grants(description)],
    ["Diagram", "```mermaid", diagram, "```"],
    cost ? [`Cost, in US dollars at the list prices of ${cost.pricesDate}`, ...costs(cost)] : [],
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join("\n"))
    .join("\n\n");
}
