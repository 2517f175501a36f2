// The admin API, as docs/reference/openapi.yaml describes it. URLs are relative, so any forwarded port works.

const STATUS_TIMEOUT_MS = 5000;

/** Fails with the API's own words, or with ours if there is no answer. */
async function send(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("the instance is not answering");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Error(answer.error ?? `the instance answered ${response.status}`);
}

const withQuery = (path, query) => (query ? `${path}?${new URLSearchParams(query)}` : path);

const get = async (path, query, signal) => (await send(withQuery(path, query), { signal })).json();

async function postText(path, body) {
  return (await send(path, { method: "POST", headers: { "Content-Type": "application/json" }, body })).json();
}

const post = (path, body) => postText(path, JSON.stringify(body));

export const status = () => get("status", null, AbortSignal.timeout(STATUS_TIMEOUT_MS));
export const configuration = () => get("config");
export const setPaused = (sink, isPaused) =>
  post(`sinks/${encodeURIComponent(sink)}/${isPaused ? "pause" : "resume"}`, {});
export const letterGroups = (filter) => get("dead-letters/groups", filter);
export const letters = (query) => get("dead-letters", query);
export const replay = (order) => post("dead-letters/replay", order);
export const purge = (order) => post("dead-letters/purge", order);
export const tables = () => get("tables");
export const rows = (table, query) => get(`tables/${encodeURIComponent(table)}/rows`, query);

/** `eventsJson` goes as it was written, because parsing it here would change its numbers. */
export const tryOut = ({ eventsJson = "[]", ...trial }) =>
  postText("playground", `${JSON.stringify(trial).slice(0, -1)},"events":${eventsJson}}`);

/** Resolves when the tap is open, to its samples. */
export async function tap(query, signal) {
  const response = await send(withQuery("tap", query), { signal });
  return jsonLines(response.body.pipeThrough(new TextDecoderStream()).getReader());
}

async function* jsonLines(reader) {
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    yield* lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}
