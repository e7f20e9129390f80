import type { Field } from "./schema";

export interface DecimalSize {
  readonly precision: number;
  readonly scale: number;
}

export const NUMERIC_SIZE: DecimalSize = { precision: 38, scale: 9 };
/** The 77th digit is partial: the true bound is a 256-bit integer. */
export const BIGNUMERIC_SIZE: DecimalSize = { precision: 77, scale: 38 };

export function decimalSize(field: Field): DecimalSize {
  if (field.precision) return { precision: Number(field.precision), scale: Number(field.scale ?? 0) };
  return field.type === "NUMERIC" ? NUMERIC_SIZE : BIGNUMERIC_SIZE;
}

/** The number times 10^scale, rounded half away from zero; undefined if the text is not a number. */
export function toUnscaled(text: string, scale: number): bigint | undefined {
  const match = /^([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d{1,3}))?$/i.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", exponent = "0"] = match;
  const digits = BigInt(whole + fraction);
  const shift = scale + Number(exponent) - fraction.length;
  const unit = 10n ** BigInt(Math.abs(shift));
  const magnitude = shift >= 0 ? digits * unit : (digits + unit / 2n) / unit;
  return sign === "-" ? -magnitude : magnitude;
}

export function fromUnscaled(unscaled: bigint, scale: number): string {
  const digits = (unscaled < 0n ? -unscaled : unscaled).toString().padStart(scale + 1, "0");
  const point = digits.length - scale;
  const fraction = digits.slice(point).replace(/0+$/, "");
  return `${unscaled < 0n ? "-" : ""}${digits.slice(0, point)}${fraction && `.${fraction}`}`;
}

/** An everyday number, which is canonical but for the zeros that end its fraction. */
const PLAIN_DECIMAL = /^(-?)(0|[1-9]\d{0,17})(?:\.(\d{0,17}[1-9])?0*)?$/;

export function canonicalDecimal(text: string, { precision, scale }: DecimalSize): string | undefined {
  const [, sign, whole, fraction = ""] = PLAIN_DECIMAL.exec(text) ?? [];
  if (
    whole &&
    scale <= BIGNUMERIC_SIZE.scale &&
    whole.length <= precision - scale &&
    fraction.length <= scale
  )
    return fraction ? `${sign}${whole}.${fraction}` : whole === "0" ? whole : sign + whole;
  const unscaled = toUnscaled(text, scale);
  if (unscaled === undefined || BigInt.asIntN(256, unscaled) !== unscaled) return undefined;
  const bound = 10n ** BigInt(precision);
  return -bound < unscaled && unscaled < bound ? fromUnscaled(unscaled, scale) : undefined;
}
