// The statuses of the last minutes, from which come rates and charts. The instance itself keeps only totals.

const HISTORY_MS = 5 * 60_000;
export const LONGEST_GAP_MS = 10_000;
const RATE_OVER_SAMPLES = 3;

export class History {
  #samples = [];

  add(status) {
    const at = status.now;
    this.#samples = this.#samples.filter((sample) => sample.at < at && at - sample.at <= HISTORY_MS);
    this.#samples.push({ at, status });
  }

  /** How far back the samples reach. */
  get seconds() {
    return (this.#samples.at(-1).at - this.#samples[0].at) / 1000;
  }

  /** `[{at, value}]` of a gauge. `read` takes a status, and gives undefined for a stage that was not there then. */
  levels(read) {
    return this.#samples.map(({ at, status }) => ({ at, value: read(status) })).filter(hasValue);
  }

  /** `[{at, value}]` of a counter's growth per second. */
  rates(read) {
    return this.#samples.map(({ at }, index) => ({ at, value: this.#rateAt(index, read) })).filter(hasValue);
  }

  /** A counter's growth per second now, or undefined until there are two samples. */
  rate(read) {
    return this.#rateAt(this.#samples.length - 1, read);
  }

  #rateAt(index, read) {
    const last = this.#samples[index];
    // A restart sets the counters back, so a rate never reaches across one.
    const isComparable = ({ at, status }) =>
      status.startedAt === last.status.startedAt && last.at - at <= LONGEST_GAP_MS && read(status) !== undefined;
    const first = this.#samples.slice(Math.max(index - RATE_OVER_SAMPLES, 0), index).find(isComparable);
    if (!first || read(last.status) === undefined) return undefined;
    return Math.max(((read(last.status) - read(first.status)) * 1000) / (last.at - first.at), 0);
  }
}

const hasValue = ({ value }) => Number.isFinite(value);
