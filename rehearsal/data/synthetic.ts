import { hash } from "node:crypto";
import { fromUnscaled } from "./decimals";
import { parseSchema, type TableData } from "./schema";
import { fromMicros } from "./times";
import { parseRows } from "./values";

const TRIP_SCHEMA = parseSchema([
  { name: "trip_id", type: "INTEGER", mode: "REQUIRED", description: "Synthetic; counts from 1" },
  { name: "pickup_datetime", type: "TIMESTAMP" },
  { name: "dropoff_datetime", type: "TIMESTAMP" },
  { name: "service_date", type: "DATE" },
  { name: "store_and_fwd_flag", type: "BOOLEAN" },
  { name: "passenger_count", type: "INTEGER" },
  { name: "trip_distance", type: "FLOAT", description: "Miles" },
  { name: "fare_amount", type: "NUMERIC", description: "US dollars" },
  { name: "payment_type", type: "STRING" },
]);
const PAYMENT_TYPES = ["card", "cash", "no charge", 'disputed, "café"', ""];
const YEAR_START_MICROS = BigInt(Date.UTC(2014, 0, 1)) * 1000n;
const SECONDS_PER_YEAR = 365 * 86_400;

export interface SyntheticTripsOptions {
  readonly rows: number;
  /** The same seed gives the same rows, and a shorter table is the start of a longer one. @default 0 */
  readonly seed?: string | number;
}

/** Synthetic taxi trips, with the types that a careless copy loses, and nulls in every nullable column. */
export function syntheticTrips({ rows, seed = 0 }: SyntheticTripsOptions): TableData {
  const trips = function* (): Generator<object> {
    for (let id = 1; id <= rows; id++) yield trip(id, seed);
  };
  return { schema: TRIP_SCHEMA, rows: parseRows(TRIP_SCHEMA, trips()) };
}

function trip(id: number, seed: string | number): object {
  const noise = hash("sha256", `${seed}/${id}`, "buffer");
  const below = (bound: number, word: number): number => noise.readUInt32BE(word * 4) % bound;
  const pickup = YEAR_START_MICROS + BigInt(below(SECONDS_PER_YEAR, 0) * 1e6 + below(1e6, 1));
  const row: Record<string, unknown> = {
    trip_id: id,
    pickup_datetime: fromMicros("TIMESTAMP", pickup),
    dropoff_datetime: fromMicros("TIMESTAMP", pickup + BigInt((60 + below(3600, 2)) * 1e6)),
    service_date: fromMicros("DATE", pickup),
    store_and_fwd_flag: below(10, 3) === 0,
    passenger_count: 1 + below(6, 4),
    trip_distance: below(2500, 5) / 100,
    fare_amount: fromUnscaled(BigInt(below(9000, 6) - 250), 2),
    payment_type: PAYMENT_TYPES[below(PAYMENT_TYPES.length, 7)],
  };
  const blank = TRIP_SCHEMA[id % (2 * TRIP_SCHEMA.length)];
  if (blank?.mode === "NULLABLE") row[blank.name] = null;
  return row;
}
