// The visitor's copy of the configuration and its files. It exists only in this page.

/** The key of the configuration itself. Other files go by the paths that it uses, and none of those is empty. */
export const MAIN = "";

export const HIDDEN = "(hidden)";

const VARIABLE = /(?<!\$)\$\{env:([^}]*?)(?::-([^}]*))?\}/g;

/** A text area has only line feeds. */
const withLineFeeds = (text) => text.replace(/\r\n?/g, "\n");

export class Draft {
  /** The running configuration's. */
  hash;
  mainName = "";
  /** Values that the visitor gave for variables. */
  values = new Map();
  /** The running files as the instance gave them, and as they are edited. */
  #originals = new Map();
  #running = new Map();
  /** Each has its `text`, and as `base` the running text at the time it began. */
  #edits = new Map();
  #withSecrets = new Set();

  /** Takes in the running configuration, and keeps the edits. */
  rebase({ name, hash, text, files, hidden }) {
    this.#originals = new Map([[MAIN, text], ...Object.entries(files)]);
    this.#running = new Map([...this.#originals].map(([path, text]) => [path, withLineFeeds(text)]));
    for (const [path, { text }] of this.#edits) this.edit(path, text);
    // An edit may still lack a secret that the running file no longer has.
    const stillEdited = [...this.#withSecrets].filter(this.isEdited);
    this.#withSecrets = new Set([...stillEdited, ...hidden.map(this.pathOf)]);
    this.hash = hash;
    this.mainName = name.includes(".") ? name.split("/").at(-1) : "millrace.yaml";
  }

  get paths() {
    return [...new Set([...this.#running.keys(), ...this.#edits.keys()])];
  }

  get hasEdits() {
    return this.#edits.size > 0;
  }

  /** The edited files whose running text has changed since the edit began. */
  get outdated() {
    return [...this.#edits].filter(([path, { base }]) => base !== this.#running.get(path)).map(([path]) => path);
  }

  /** The variables that the configuration uses, each with its fallback if it has one. */
  get variables() {
    return new Map([...this.text(MAIN).matchAll(VARIABLE)].map(([, name, fallback]) => [name, fallback]));
  }

  nameOf = (path) => (path === MAIN ? this.mainName : path);

  /** Problems name a file as the instance knows it. */
  pathOf = (problem) => (this.paths.includes(problem.file) ? problem.file : MAIN);

  isEdited = (path) => this.#edits.has(path);

  text = (path) => this.#edits.get(path)?.text ?? this.#running.get(path) ?? "";

  /** The text to save, with the real file's line endings. */
  contents(path) {
    const original = this.#originals.get(path) ?? "";
    if (!this.isEdited(path)) return original;
    return original.includes("\r\n") ? this.text(path).replaceAll("\n", "\r\n") : this.text(path);
  }

  /** The numbers of the lines on which a secret has not been put back. */
  hiddenLines(path) {
    const lines = this.#withSecrets.has(path) ? this.text(path).split("\n") : [];
    return lines.flatMap((line, index) => (line.includes(HIDDEN) ? [index + 1] : []));
  }

  edit(path, text) {
    const { base } = this.#edits.get(path) ?? { base: this.#running.get(path) };
    if (text === this.#running.get(path)) this.#edits.delete(path);
    else this.#edits.set(path, { text, base });
  }

  reset() {
    this.#edits.clear();
  }

  /** The draft's part of a request to the playground. */
  asTrial() {
    return {
      config: this.text(MAIN),
      files: Object.fromEntries(
        [...this.#edits.keys()].filter((path) => path !== MAIN).map((path) => [path, this.text(path)]),
      ),
      variables: Object.fromEntries([...this.values].filter(([, value]) => value !== "")),
    };
  }
}
