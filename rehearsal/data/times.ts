/** BigQuery's four time types as microseconds. A Date alone would lose the last three digits. */

export type TimeType = "TIMESTAMP" | "DATETIME" | "DATE" | "TIME";

export const MICROS_PER_DAY = 86_400_000_000n;

const DATE = String.raw`(?<year>\d{4})[-/](?<month>\d\d?)[-/](?<day>\d\d?)`;
const TIME = String.raw`(?<hour>\d\d?):(?<minute>\d\d?)(?::(?<second>\d\d?)(?:\.(?<fraction>\d{1,6}))?)?`;
const ZONE = String.raw` ?(?:Z|UTC|(?<sign>[+-])(?<zoneHour>\d\d?)(?::?(?<zoneMinute>\d\d))?)`;
const FORMS: Record<TimeType, RegExp> = {
  DATE: new RegExp(`^${DATE}$`),
  TIME: new RegExp(`^${TIME}$`),
  DATETIME: new RegExp(`^${DATE}(?:[T ]${TIME})?$`),
  TIMESTAMP: new RegExp(`^${DATE}(?:[T ]${TIME}(?:${ZONE})?)?$`),
};

type Parts = Partial<Record<string, string>>;

const MONTH_DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const MILLIS_PER_400_YEARS = 146_097 * 86_400_000;

/** Undefined if the text is not of that type, or names a day or a time that does not exist. */
function partsOf(type: TimeType, text: string): Parts | undefined {
  const parts: Parts | undefined = FORMS[type].exec(text)?.groups;
  if (!parts) return undefined;
  const { year = "1970", month = "1", day = "1", hour = "0", minute = "0", second = "0" } = parts;
  const isLeapYear = +year % 4 === 0 && (+year % 100 !== 0 || +year % 400 === 0);
  const lastDay = isLeapYear && +month === 2 ? 29 : (MONTH_DAYS[+month - 1] ?? 0);
  const exists = +year > 0 && +day > 0 && +day <= lastDay && +hour < 24 && +minute < 60 && +second < 60;
  return exists ? parts : undefined;
}

function microsOf(parts: Parts): bigint {
  const { year = "1970", month = "1", day = "1", hour = "0", minute = "0", second = "0" } = parts;
  const { fraction = "", sign, zoneHour = "0", zoneMinute = "0" } = parts;
  const zoneMinutes = (sign === "-" ? -1 : 1) * (+zoneHour * 60 + +zoneMinute);
  // Date.UTC would take the years up to 99 for 1900 to 1999.
  const millis = Date.UTC(+year + 400, +month - 1, +day, +hour, +minute - zoneMinutes, +second);
  return BigInt(millis - MILLIS_PER_400_YEARS) * 1000n + BigInt(+fraction.padEnd(6, "0"));
}

/** Microseconds since 1970 (since midnight for a TIME); undefined if the text is not of that type. */
export function toMicros(type: TimeType, text: string): bigint | undefined {
  const parts = partsOf(type, text);
  return parts && microsOf(parts);
}

/** What `fromMicros` gives for that moment. Text in UTC needs only padding, which is much quicker. */
export function canonicalTime(type: TimeType, text: string): string | undefined {
  const parts = partsOf(type, text);
  if (!parts) return undefined;
  if (parts.sign) return fromMicros(type, microsOf(parts));
  const two = (digits = "0"): string => digits.padStart(2, "0");
  const date = `${parts.year}-${two(parts.month)}-${two(parts.day)}`;
  if (type === "DATE") return date;
  const { fraction = "" } = parts;
  const time = `${two(parts.hour)}:${two(parts.minute)}:${two(parts.second)}${+fraction ? `.${fraction.padEnd(6, "0")}` : ""}`;
  return type === "TIME" ? time : `${date}T${time}${type === "TIMESTAMP" ? "Z" : ""}`;
}

export function fromMicros(type: TimeType, micros: bigint): string {
  const fraction = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const seconds = new Date(Number((micros - fraction) / 1000n)).toISOString().slice(0, -5);
  const dateTime = fraction === 0n ? seconds : `${seconds}.${fraction.toString().padStart(6, "0")}`;
  if (type === "DATE") return dateTime.slice(0, 10);
  if (type === "TIME") return dateTime.slice(11);
  return type === "TIMESTAMP" ? `${dateTime}Z` : dateTime;
}
