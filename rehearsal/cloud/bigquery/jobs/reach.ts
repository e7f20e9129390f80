import type { Catalog, Dataset, Table } from "../catalog";
import type { DatasetName } from "../names";

/** What a query could touch, judged by the names in its text. It errs towards too much. */
export interface Reach {
  readonly datasets: readonly DatasetName[];
  /** Each view comes after the tables that it could touch. */
  readonly tables: readonly Table[];
}

const REACHES_ANY_DATASET = /EXECUTE\s+IMMEDIATE|\bCALL\b|\bregion-|\bSCHEMATA/i;
const REACHES_ANY_TABLE = /\*`|INFORMATION_SCHEMA|__TABLES__|EXECUTE\s+IMMEDIATE|\bCALL\b/i;

export function reachOf(catalog: Catalog, sql: string, defaultDatasetId?: string): Reach {
  const all = catalog.allDatasets();
  const datasets = new Set<Dataset>();
  const seen = new Set<Table>();
  const visit = (text: string, ownDatasetId?: string): Table[] => {
    const words = new Set([...text.split(/\W+/), ownDatasetId]);
    const mentions = (id: string): boolean => (/\W/.test(id) ? text.includes(id) : words.has(id));
    const [anyDataset, anyTable] = [REACHES_ANY_DATASET.test(text), REACHES_ANY_TABLE.test(text)];
    const named = all.filter(({ name }) => anyDataset || words.has(name.datasetId));
    for (const dataset of named) datasets.add(dataset);
    return named
      .flatMap((dataset) => catalog.tablesIn(dataset))
      .flatMap((table) => {
        if (seen.has(table) || !(anyTable || mentions(table.name.tableId))) return [];
        seen.add(table);
        const { view } = table.settings;
        return [...(view ? visit(view.query ?? "", table.name.datasetId) : []), table];
      });
  };
  const tables = visit(sql, defaultDatasetId);
  // The engine says "Access Denied" of a project in which it knows no dataset.
  const oneOfEachProject = new Map(all.map((dataset) => [dataset.name.projectId, dataset]));
  for (const [projectId, dataset] of oneOfEachProject) if (sql.includes(projectId)) datasets.add(dataset);
  return { tables, datasets: [...datasets].map(({ name }) => name) };
}
