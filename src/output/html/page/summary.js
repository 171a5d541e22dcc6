"use strict";
/* exported showSummary */

/** @param {State[]} states */
function showSplit(states) {
    for (const {key, label, share} of states.filter((state) => state.share > 0)) {
        const [part, swatch, item] = [element("div"), element("i"), element("li")];
        part.style.flex = `${share * 100} 0 0`;
        part.style.background = swatch.style.background = cssColour(STATE_COLOURS[key]);
        item.append(swatch, label, element("b", formatShare(share)));
        byId("split").append(part);
        byId("legend").append(item);
    }
}

/** @param {PageTable} table */
function tableSection({title, columns, rows}) {
    const line = (/** @type {string} */ tag, /** @type {string[]} */ cells) => {
        const row = element("tr");
        row.append(...cells.map((text, column) => element(tag, text, columns[column].is_text ? "text" : "")));
        return row;
    };
    const table = element("table");
    table.append(line("th", columns.map((column) => column.heading)), ...rows.map((cells) => line("td", cells)));
    const section = element("section");
    section.append(element("h2", title), table);
    return section;
}

/** @param {PageData} data */
function showSummary(data) {
    document.title = `${data.command} - mpisample`;
    byId("command").textContent = data.command;
    byId("facts").textContent = data.facts;
    byId("verdict").textContent = data.verdict;
    showSplit(data.states);
    byId("warnings").append(...data.warnings.map((warning) => element("li", warning)));
    byId("tables").append(...data.tables.map(tableSection));
}
