// Numbers, sizes and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => whole.format(number);

export const compact = (number) => (number < 10_000 ? (number < 10 ? fine : whole) : short).format(number);

export const rate = (perSecond) => (perSecond === undefined ? "–" : `${compact(perSecond)}/s`);

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${fine.format(size / 1024 ** power)} ${units[power]}`;
}

export function duration(seconds) {
  const units = [
    ["d", 86_400],
    ["h", 3600],
    ["min", 60],
    ["s", 1],
  ];
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? units.at(-1);
  return `${Math.max(Math.floor(seconds / length), 0)} ${unit}`;
}

/** Local time, with the date unless that is today. `time` is anything that `Date` takes. */
export function moment(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString("en-GB") : date.toLocaleString("sv");
}
