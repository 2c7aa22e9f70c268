// Numbers, sizes and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const number = (value) => (Number.isInteger(value) || Math.abs(value) >= 100 ? whole : precise).format(value);
export const short = (value) => (value < 100_000 ? whole : compact).format(value);
export const rate = (value) => (value > 0 && value < 10 ? value.toFixed(value < 0.1 ? 2 : 1) : short(value));
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const label = (name) => name.replaceAll("_", " ");
export const title = (name) => label(name).replace(/^./, (first) => first.toUpperCase());
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes) / 0.9995) / 3));
  return `${precise.format(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  const total = Math.max(0, Math.round(seconds));
  const [days, hours, minutes] = [total / 86400, (total / 3600) % 24, (total / 60) % 60].map(Math.floor);
  if (days) return `${days}d ${hours}h`;
  if (hours) return `${hours}h ${minutes}m`;
  return minutes ? `${minutes}m ${total % 60}s` : `${total}s`;
}

/** A time in UTC, with its date if that is more than half a day from `now`. */
export function clock(seconds, now) {
  const text = new Date(1000 * seconds).toISOString();
  return Math.abs(now - seconds) > 43200 ? text.slice(5, 16).replace("T", " ") : text.slice(11, 19);
}

export const span = (seconds) => (seconds < 60 ? `${precise.format(seconds)}s` : duration(seconds));

/** The ending of a counter's name gives its unit. */
export function figure(name, value) {
  if (/(^|_)bytes$/.test(name)) return size(value);
  return /(^|_)seconds$/.test(name) ? span(value) : number(value);
}
