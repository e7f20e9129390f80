/** "1 table", "1,200 rows" */
export function counted(count: number, noun: string, plural = `${noun}s`): string {
  // Loading a locale takes 10 ms, which a quick command would notice.
  const digits = Number.isInteger(count)
    ? String(count).replace(/\B(?=(\d{3})+$)/g, ",")
    : Number(count.toFixed(3));
  return `${digits} ${count === 1 ? noun : plural}`;
}

/** "a, b, c and 4 more" */
export function firstFew(names: readonly string[], most = 3): string {
  const rest = names.length - most;
  return names.slice(0, most).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}
