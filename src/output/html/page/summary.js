"use strict";
/* exported showHeadline, showChosen */

const LONGEST_UNBROKEN_TEXT = 18;
/** A table with more columns takes the page's whole width. */
const MOST_NARROW_COLUMNS = 7;

/**
 * @param {{heading: string, is_text?: boolean}[]} columns
 * @param {(string | HTMLElement)[][]} rows
 */
function makeTable(columns, rows) {
    const table = document.createElement("table");
    const fill = (/** @type {HTMLElement} */ row, /** @type {string} */ tag, /** @type {typeof rows[0]} */ cells) =>
        cells.forEach((content, column) =>
            row.appendChild(element(tag, "", columns[column].is_text ? "text" : "")).append(content));
    fill(table.createTHead().insertRow(), "th", columns.map((column) => column.heading));
    const body = table.createTBody();
    for (const cells of rows) fill(body.insertRow(), "td", cells);
    // Without this, a long text in one column squeezes the others until each name is in pieces.
    columns.forEach(({is_text: isText}, column) => {
        if (!isText || rows.length === 0) return;
        const longest = Math.max(...[...body.rows].map(({cells}) => cells[column].textContent?.length ?? 0));
        body.rows[0].cells[column].style.setProperty("--letters", String(Math.min(longest, LONGEST_UNBROKEN_TEXT)));
    });
    return table;
}

/**
 * @param {string} colour
 * @param {string} label
 */
function legendItem(colour, label) {
    const [swatch, item] = [element("i"), element("li")];
    swatch.style.background = colour;
    item.append(swatch, label);
    return item;
}

/**
 * What no choice changes.
 * @param {RunData | ScalingData} data
 */
function showHeadline(data) {
    document.title = `${data.command} - mpisample`;
    byId("command").textContent = data.command;
    byId("facts").textContent = data.facts;
    byId("headline").textContent = data.verdict;
    if (data.kind === "run") byId("costs").textContent = data.costs.join(" · ");
    byId("warnings").append(...data.warnings.map((warning) => element("li", warning)));
    for (const {key, title, columns, notes = [], is_urgent: isUrgent} of data.tables) {
        const [section, box] = [element("section"), element("div", "", "scrolls")];
        box.append(makeTable(columns, columns[0].cells.map((_, row) => columns.map(({cells}) => cells[row]))));
        section.classList.toggle("wide", columns.length > MOST_NARROW_COLUMNS &&
            columns.filter((column) => column.is_text).length > 1);
        if (key) section.id = `table-${key}`;
        section.append(element("h2", title), element("p", "", "scope"), box,
            ...notes.map((note) => element("p", note, "hint")));
        byId(isUrgent ? "urgent-tables" : "tables").append(section);
    }
}

/**
 * The split of time follows the choice. The other parts of the summary say that they do not.
 * @param {Profile} profile
 * @param {Choice} choice
 */
function showChosen(profile, choice) {
    const {isAll, ranks, asked} = profile.ranksOf(choice.ranks);
    const isWider = ranks.length > asked.length;
    const scope = isAll && !profile.hasRange(choice) ? "" : "For all ranks and the whole time, not for your choice.";
    for (const note of document.querySelectorAll(".scope")) note.textContent = scope;
    byId("chosen").textContent = profile.describe(choice) +
        (isWider ? `. That is more than ${choice.ranks}, because this page keeps neighbouring ranks together.` : "");
    byId("alone").hidden = !isWider;
    byId("alone-command").textContent = isWider ? profile.commandFor(asked) : "";

    const weights = profile.split(choice);
    const total = weights.reduce((sum, weight) => sum + weight);
    byId("split").replaceChildren();
    byId("legend").replaceChildren();
    profile.data.states.forEach(({key, label}, state) => {
        if (weights[state] === 0) return;
        const [colour, share] = [cssColour(STATE_COLOURS[key]), weights[state] / total];
        byId("split").appendChild(element("div")).style.cssText = `flex:${100 * share} 0 0;background:${colour}`;
        byId("legend").appendChild(legendItem(colour, label)).append(element("b", formatShare(share)));
    });
    if (total === 0) byId("legend").append(element("li", "No samples in what is chosen."));
}
