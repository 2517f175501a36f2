// The visitor's copy of the configuration and its files. It exists only in this page.

/** The key of the configuration itself. Other files go by the paths that it uses, and none of those is empty. */
export const MAIN = "";

const VARIABLE = /(?<!\$)\$\{env:([^}]*?)(?::-([^}]*))?\}/g;

export class Draft {
  /** The running configuration's. */
  hash;
  mainName = "";
  /** Whether the running configuration changed under edits that it does not have. */
  isBehind = false;
  /** Values that the visitor gave for variables. */
  values = new Map();
  #running = new Map();
  #edits = new Map();

  /** Takes in the running configuration, and keeps the edits. */
  rebase({ name, hash, text, files }) {
    // A text area has only line feeds, so without this a file with CRLF could never be edited back to itself.
    const texts = [[MAIN, text], ...Object.entries(files)].map(([path, text]) => [path, text.replaceAll("\r\n", "\n")]);
    const before = this.#running;
    this.#running = new Map(texts);
    for (const [path, text] of this.#edits) this.edit(path, text);
    this.isBehind = [...this.#edits.keys()].some((path) => before.get(path) !== this.#running.get(path));
    this.hash = hash;
    this.mainName = name.includes(".") ? name.split("/").at(-1) : "millrace.yaml";
  }

  get paths() {
    return [...new Set([...this.#running.keys(), ...this.#edits.keys()])];
  }

  get hasEdits() {
    return this.#edits.size > 0;
  }

  /** The variables that the configuration uses, each with its fallback if it has one. */
  get variables() {
    return new Map([...this.text(MAIN).matchAll(VARIABLE)].map(([, name, fallback]) => [name, fallback]));
  }

  nameOf = (path) => (path === MAIN ? this.mainName : path);

  /** Problems name a file as the instance knows it. */
  pathOf = (problem) => (this.paths.includes(problem.file) ? problem.file : MAIN);

  isEdited = (path) => this.#edits.has(path);

  text = (path) => this.#edits.get(path) ?? this.#running.get(path) ?? "";

  edit(path, text) {
    if (text === this.#running.get(path)) this.#edits.delete(path);
    else this.#edits.set(path, text);
  }

  reset() {
    this.#edits.clear();
    this.isBehind = false;
  }

  /** The draft's part of a request to the playground. */
  asTrial() {
    return {
      config: this.text(MAIN),
      files: Object.fromEntries([...this.#edits].filter(([path]) => path !== MAIN)),
      variables: Object.fromEntries([...this.values].filter(([, value]) => value !== "")),
    };
  }
}
