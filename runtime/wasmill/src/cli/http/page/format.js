// Figures as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export function count(number) {
  return compact.format(number).replace("K", "k").replace("B", "G");
}

/** @param {number} perSecond */
export function rate(perSecond) {
  return `${count(perSecond < 10 ? Math.round(perSecond * 10) / 10 : Math.round(perSecond))}/s`;
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return `${Math.round(share * 100)}%`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Number((seconds * 1000).toPrecision(2))} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * A time in UTC, as `wasmill status` gives it, with its date unless that is today.
 * @param {number} millis
 */
export function time(millis) {
  const date = new Date(millis);
  // The watermark at the end of input is the greatest 64-bit number.
  if (Number.isNaN(date.getTime())) return millis > 0 ? "end of time" : "start of time";
  const [day, clock] = date.toISOString().split("T");
  const isToday = new Date().toISOString().startsWith(`${day}T`);
  return `${isToday ? "" : `${day} `}${clock.slice(0, 8)}Z`;
}
