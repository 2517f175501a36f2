// The rows of a table, in HBase or the embedded store.

import * as api from "./api.js";
import { bytesSwitch, cellValue, stored } from "./cell.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { pager } from "./pager.js";
import { badge, empty, field, heading, notice, options } from "./widgets.js";

const ROWS_A_PAGE = 20;
const COLUMNS = ["Row", "Column", "Value", "Written"];

export function rowsView() {
  const [table, from, content] = [h("select", { onchange: showRows }), h("input.code", { type: "search" }), h("div")];
  const prefix = h("input.code", { type: "search" });
  /** For each choice of a table: its name, and its sink unless it is embedded. */
  let choices = new Map();
  /** The table and prefix that the pages are of, whatever has been typed since. */
  let shown;
  let asBytes = false;
  const pages = pager("rows", async (start) => {
    const { name, sink, prefix } = shown;
    const { rows, next } = await api.rows(name, { from: start, prefix, limit: ROWS_A_PAGE, ...(sink && { sink }) });
    if (rows.length > 0) return { next, draw: () => rowTable(rows, asBytes) };
    const why = prefix ? "No such key begins with this." : "No key is at or after this one.";
    return { isEmpty: true, draw: () => empty("No rows", h("p", start || prefix ? why : "This table is empty.")) };
  });
  const onsubmit = (event) => {
    event.preventDefault();
    shown = undefined;
    showTables();
  };
  const fields = [field("Table", table), field("From row", from), field("Key prefix", prefix)];
  const form = h("form.actions", { onsubmit }, fields, h("button", "Show"));
  const header = h("header", form, bytesSwitch(showBytes));
  const browser = h("section.panel.live", { "aria-label": "Table", hidden: true }, header, pages.element);
  /** While there are no tables: how many events had been written when that was last checked. */
  let writtenWhenEmpty;

  function showRows() {
    shown = { choice: table.value, ...choices.get(table.value), prefix: prefix.value };
    pages.start(from.value);
  }

  function showBytes(isWanted) {
    asBytes = isWanted;
    pages.refresh();
  }

  async function showTables() {
    try {
      choices = choicesOf(await api.tables());
      const [tables, chosen] = [[...choices.keys()], table.value];
      fill(table, options(tables));
      if (tables.includes(chosen)) table.value = chosen;
      browser.hidden = tables.length === 0;
      fill(content, tables.length === 0 && h("div.panel", noTables()));
      if (shown?.choice === table.value) pages.refresh();
      else if (tables.length > 0) showRows();
    } catch (error) {
      fill(content, notice("error", "Cannot load the tables", error.message));
    }
  }

  /** The first row appears by itself. After that the page holds still for reading. */
  function update({ sinks }) {
    const written = sinks
      .filter((sink) => sink.hbase === "embedded")
      .reduce((sum, sink) => sum + sink.events.written, 0);
    if (browser.hidden && written !== writtenWhenEmpty) showTables();
    writtenWhenEmpty = written;
  }

  const lead = "What the sinks’ tables hold, in key order. Bytes that are not text read \\xNN, as in HBase’s shell.";
  return { element: h("div.stack", heading("Rows", lead), content, browser), update, enter: showTables };
}

const choicesOf = ({ tables, sinks }) =>
  new Map([
    ...sinks.flatMap(({ sink, tables }) => tables.map((name) => [`${name} (sink ${sink})`, { name, sink }])),
    ...tables.map((name) => [name, { name }]),
  ]);

const noTables = () => empty("No rows yet", h("p", "Rows appear here once an HBase sink has written some."));

function rowTable(rows, asBytes) {
  const groups = rows.map(({ row, cells, isCut: hasMore }) => {
    const more = hasMore && [" ", badge("plain", "has more cells")];
    const key = h("th", { scope: "rowgroup", rowspan: cells.length }, stored(row, asBytes), more);
    const lines = cells.map(({ column, timestamp, ...cell }, index) =>
      h(
        "tr",
        index === 0 && key,
        h("td.column", stored(column, asBytes)),
        h("td", cellValue(cell, asBytes), cell.isCut && [" ", badge("plain", "cut short")]),
        h("td.time", { title: timestamp }, timestamp !== cells[index - 1]?.timestamp && moment(timestamp)),
      ),
    );
    return h("tbody", lines);
  });
  return h(
    "table.rows",
    h(
      "thead",
      h(
        "tr",
        COLUMNS.map((title) => h("th", { scope: "col" }, title)),
      ),
    ),
    groups,
  );
}
