export { compareTables } from "./compare";
export { collectRows, concatRows, filterRows } from "./rows";
export {
  DataError,
  type Field,
  parseSchema,
  type Row,
  type Rows,
  type Schema,
  type TableData,
  type Value,
} from "./schema";
export { readSeedFile } from "./seed-files";
export { syntheticTrips } from "./synthetic";
export { parseRow, parseRows } from "./values";
