import { parseRows, parseSchema, type TableData } from "../../data";
import type { CloudContext } from "../context";
import type { JsonObject, Principal } from "../core/types";
import { DEPLOYER } from "../iam/credentials";
import { defaultAccess } from "./access-list";
import type { Catalog, TableSettings } from "./catalog";
import { invalid } from "./errors";
import { jobResource } from "./job-routes";
import type { ExtractSettings } from "./jobs/extract";
import type { JobRunner } from "./jobs/runner";
import { canonicalLocation, type DatasetName, datasetLabel, parseTableName } from "./names";
import { tableResource } from "./table-resource";

/** A table to put in place. Any other field of BigQuery's Table resource is kept, `streamingBuffer` included. */
export interface TableSeed extends TableSettings {
  /** As `bq show --schema` prints it. */
  readonly schema: readonly object[];
  readonly rows?: Iterable<object>;
  /** Where the dataset is, or is made. @default wherever it is, or US */
  readonly location?: string;
  /** Ids of policies that jobs will report as applied. */
  readonly rowAccessPolicies?: readonly string[];
}

export interface QueryOptions {
  readonly projectId: string;
  /** @default where the query's datasets are */
  readonly location?: string;
  /** @default the deployer */
  readonly principal?: Principal;
}

/** The local BigQuery for a rehearsal or a test. Tables are named `project.dataset.table`. */
export class LocalBigQuery {
  private readonly ownProjects: ReadonlySet<string>;

  constructor(
    private readonly cloud: CloudContext,
    private readonly catalog: Catalog,
    private readonly runner: JobRunner,
  ) {
    this.ownProjects = new Set(cloud.projects.all().map((project) => project.id));
  }

  /** Change these to steer later extract jobs. */
  get extractSettings(): ExtractSettings {
    return this.runner.extractSettings;
  }

  /** Makes the dataset if it is missing. One outside the projects that the cloud started with is public. */
  ensureDataset(name: DatasetName, location?: string): void {
    const existing = this.catalog.findDataset(name);
    if (existing && location && canonicalLocation(location) !== existing.location) {
      throw invalid(`Dataset ${datasetLabel(name)} is in ${existing.location}, not ${location}.`);
    }
    if (existing) return;
    this.cloud.projects.add(name.projectId);
    const access = this.ownProjects.has(name.projectId)
      ? defaultAccess(DEPLOYER)
      : [...defaultAccess(DEPLOYER), { role: "READER", specialGroup: "allAuthenticatedUsers" }];
    this.catalog.createDataset(name, location ?? "US", { access });
  }

  /** Creates or replaces a table, and its dataset if need be. Throws a DataError for a row that does not fit. */
  putTable(table: string, seed: TableSeed | TableData): void {
    const { schema: fields, rows = [], location, rowAccessPolicies, ...settings } = seed as TableSeed;
    const name = parseTableName(table);
    const schema = parseSchema(fields);
    const parsed = parseRows(schema, rows);
    this.ensureDataset(name, location);
    this.catalog.saveTable(name, { schema, rows: parsed, settings, rowAccessPolicies });
  }

  hasDataset(name: DatasetName): boolean {
    return this.catalog.findDataset(name) !== undefined;
  }

  hasTable(table: string): boolean {
    return this.catalog.findTable(parseTableName(table)) !== undefined;
  }

  /** The stored rows, which a view has none of, and what tables.get would answer. */
  readTable(table: string): TableData & { resource: JsonObject } {
    const found = this.catalog.table(parseTableName(table));
    const resource = tableResource(found, this.catalog.dataset(found.name).location);
    return { schema: found.schema, rows: found.rows, resource };
  }

  tableNames(): string[] {
    return this.catalog.allTables().map(({ name }) => `${name.projectId}.${name.datasetId}.${name.tableId}`);
  }

  /** Runs GoogleSQL, and throws the job's error if it fails. */
  async query(sql: string, { projectId, location, principal = DEPLOYER }: QueryOptions): Promise<TableData> {
    const configuration = { query: { query: sql, useLegacySql: false } };
    const job = this.runner.submit({ principal, reference: { projectId, location }, configuration });
    await job.settled;
    if (job.error) throw job.error;
    return job.outcome?.result ?? { schema: [], rows: [] };
  }

  /**
   * Notes the datasets, tables, rows, routines and jobs. The function that it gives puts them back, any number
   * of times, and cancels the jobs that are waiting. Neither costs more with more rows.
   */
  checkpoint(): () => Promise<void> {
    return this.runner.checkpoint();
  }

  /** Every job so far, oldest first, as jobs.get would answer. */
  jobs(): JsonObject[] {
    return this.runner.all().map(jobResource);
  }
}
