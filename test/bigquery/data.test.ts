import path from "node:path";
import fc from "fast-check";
import { compareTables, parseRow, parseSchema, readSeedFile, syntheticTrips } from "../../rehearsal/data";
import { canonicalDecimal, fromUnscaled, toUnscaled } from "../../rehearsal/data/decimals";
import { canonicalTime, fromMicros, toMicros } from "../../rehearsal/data/times";
import { problemsOf, folderWith } from "../support/synth";
import { columns } from "./client";

const canonical = (type: string, value: unknown) =>
  parseRow(parseSchema(columns(`x:${type}`)), { x: value }).x;
const seed = (name: string, content: string | Buffer, schema?: object[]) =>
  readSeedFile(path.join(folderWith({ [name]: content }), name), schema && parseSchema(schema));

test("timestamps and decimals survive being written and read", () => {
  const micros = fc.bigInt({ min: -62135596800000000n, max: 253402300799999999n });
  fc.assert(
    fc.property(micros, (value) => toMicros("TIMESTAMP", fromMicros("TIMESTAMP", value)) === value),
    { seed: 1 },
  );
  const decimals = fc.property(
    fc.bigInt(),
    fc.nat(38),
    (value, scale) => toUnscaled(fromUnscaled(value, scale), scale) === value,
  );
  fc.assert(decimals, { seed: 1 });
});

test("the quick ways to a canonical time or decimal agree with arithmetic", () => {
  const time =
    /^(0099|1900|2000|202[34])-(0?[0-3]|1[23])-(0?[01]|2[89]|3[0-2]) (0?0|2[34]):(0?5|59|60):(7|60)(\.[01]{1,6})?$/;
  fc.assert(
    fc.property(fc.stringMatching(time), (text) => {
      const micros = toMicros("TIMESTAMP", text);
      // A day or a time that does not exist would roll over, and so differ.
      return canonicalTime("TIMESTAMP", text) === (micros && fromMicros("TIMESTAMP", micros));
    }),
    { seed: 1, numRuns: 500 },
  );
  const size = { precision: 4, scale: 2 };
  fc.assert(
    // A number with an exponent takes the long way.
    fc.property(
      fc.stringMatching(/^-?[019]{1,3}(\.[059]{0,4})?$/),
      (text) => canonicalDecimal(text, size) === canonicalDecimal(`${text}e0`, size),
    ),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  ["DATE", "2000/2/29", "2000-02-29"],
  ["TIME", "3:04:05.000", "03:04:05"],
  ["DATETIME", "0001-01-01", "0001-01-01T00:00:00"],
  ["TIMESTAMP", "2024-1-2 03:04:05.6-01:30", "2024-01-02T04:34:05.600000Z"],
  ["NUMERIC", "-1.0000000005", "-1.000000001"],
  ["NUMERIC", "1.50e2", "150"],
  ["FLOAT", "-inf", "-Infinity"],
  ["JSON", '{ "a b": 12345678901234567890 }', '{"a b":12345678901234567890}'],
])("the %s %s is %s", (type, text, expected) => {
  expect(canonical(type, text)).toBe(expected);
});

test.each([
  ["DATE", "2023-02-29"],
  ["INTEGER", "9223372036854775808"],
  ["INTEGER", 2 ** 53],
  ["NUMERIC", "1e29"],
  ["FLOAT", "1,5"],
])("%s refuses %s", (type, value) => {
  expect(() => canonical(type, value)).toThrow(/ield x/);
});

test("synthetic trips depend on the seed alone, and every nullable column has a null", () => {
  const { schema, rows } = syntheticTrips({ rows: 30, seed: "a" });
  expect(syntheticTrips({ rows: 10, seed: "a" }).rows).toEqual(rows.slice(0, 10));
  expect(syntheticTrips({ rows: 30, seed: "b" }).rows).not.toEqual(rows);
  expect(
    schema.filter(({ name }) => rows.every((row) => row[name] !== null)).map(({ name }) => name),
  ).toEqual(["trip_id"]);
});

test("a comparison ignores order, and names a lost row, a doubled row and a changed type", () => {
  const { schema, rows } = syntheticTrips({ rows: 3 });
  expect(compareTables({ schema, rows }, { schema, rows: rows.toReversed() })).toEqual([]);
  expect(compareTables({ schema, rows }, { schema, rows: [rows[0], rows[0], rows[2]] })).toEqual([
    "3 rows, expected 3: 1 missing, 1 unexpected",
    expect.stringContaining('missing row: {"trip_id":"2"'),
    expect.stringContaining('unexpected row: {"trip_id":"1"'),
  ]);
  const lossy = parseSchema(
    schema.map((field) => (field.type === "DATE" ? { ...field, type: "STRING" } : field)),
  );
  expect(compareTables({ schema, rows }, { schema: lossy, rows })).toEqual([
    "column service_date is STRING, expected DATE",
  ]);
});

test("CSV and JSON seeds give the same table", () => {
  const csv = seed("t.csv", '\ufeffn,day,note\r\n1,2024-01-01,""\r\n\r\n2,,\r\n');
  expect(csv.schema).toEqual(columns("n:INTEGER", "day:DATE", "note:STRING"));
  expect(compareTables(csv, seed("t.jsonl", '{"n":1,"day":"2024-01-01","note":""}\n{"n":2}\n'))).toEqual([]);
});

test.each([
  ["t.csv", "n\n1\nx\n", "t.csv: line 3: Could not parse 'x' as INTEGER for field n"],
  ["t.csv", "n\n1,2\n", "on line 2"],
  ["t.csv", "n,n\n1,2\n", "t.csv: the header names n twice"],
  ["t.csv", "n;m\n1;2\n", "t.csv: the header has no comma"],
  ["t.csv", Buffer.from([0x6e, 0x0a, 0xe9]), "utf-8"],
  ["t.jsonl", '{"n":1}\n{n\n', "t.jsonl: line 2: "],
  ["t.xlsx", "", "must end in .csv"],
])("the seed %s holding %j is refused", (name, content, cause) => {
  expect(problemsOf(() => seed(name, content, columns("n:INTEGER")))[0]).toContain(cause);
});
