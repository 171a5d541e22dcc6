"use strict";
/* exported FunctionTables */

const MOST_FUNCTION_ROWS = 50;

/** The functions by their own time, and the callers, callees and source lines of one of them. */
class FunctionTables {
    /**
     * @param {Profile} profile
     * @param {CallGraph} graph
     * @param {Choose} choose
     */
    constructor(profile, graph, choose) {
        this.profile = profile;
        this.choose = choose;
        this.graph = graph;
        this.changed = changeDetector();
        onArrows(byId("functions"));
    }

    /** @param {number} name */
    link(name) {
        return button(this.profile.data.names[name], () => this.choose({name}));
    }

    /** @param {Choice} choice */
    draw(choice) {
        const weights = this.profile.weights(choice);
        if (!this.changed(weights, choice.name, choice.search)) return;
        const matches = this.profile.matchingNames(choice.search);
        const misfit = (/** @type {number} */ name) => (choice.search ? this.profile.misfit(name, choice.search) : 0);
        const functions = [...this.graph.functions(weights).values()]
            .filter(({name, own}) => (choice.search ? matches[name] : own > 0))
            .sort((a, b) => misfit(a.name) - misfit(b.name) || b.own - a.own || b.total - a.total);
        const name = choice.name >= 0 ? choice.name : functions[0]?.name ?? -1;
        const [inList, inDetails] = ["functions", "function"].map((id) => byId(id).contains(document.activeElement));
        const stop = this.drawList(choice, functions, name);
        this.drawDetails(choice, name);
        if (inList) stop?.focus({preventScroll: true});
        if (inDetails) byId("function").querySelector("button")?.focus({preventScroll: true});
    }

    /**
     * Gives the button that Tab reaches. The arrows reach the others.
     * @param {Choice} choice
     * @param {{name: number, own: number, total: number, callers: Map<number, number>}[]} functions
     * @param {number} current
     */
    drawList(choice, functions, current) {
        const {profile} = this;
        const [all] = profile.weights(choice).totals;
        const noun = choice.view === "blame" ? "blame" :
            profile.event(choice) || (choice.measure === "cpu" ? "CPU time" : "wall time");
        const shown = functions.slice(0, MOST_FUNCTION_ROWS);
        byId("functions-title").textContent = `Functions by their own ${noun}`;
        byId("functions-note").textContent = `${VIEW_NAMES[choice.view]} view, of ${profile.format(all, choice)} ` +
            `summed over ${profile.describe(choice)}` +
            (choice.search ? `, matching "${choice.search}"` : "") +
            (shown.length < functions.length ? `; ${shown.length} of ${functions.length}, search for others` : "");
        const columns = [{heading: "own"}, {heading: "% of all"}, {heading: "total"}, {heading: "% of all"},
            {heading: "function", is_text: true}, {heading: "called from", is_text: true}];
        const links = shown.map(({name}) => this.link(name));
        const table = makeTable(columns, shown.map(({own, total, callers}, row) => {
            const [main] = [...callers].sort((a, b) => b[1] - a[1]);
            const others = callers.size > 1 ? ` and ${callers.size - 1} more` : "";
            return [profile.format(own, choice), formatShare(own / all), profile.format(total, choice),
                formatShare(total / all), links[row], main ? profile.data.names[main[0]] + others : ""];
        }));
        const row = shown.findIndex(({name}) => name === current);
        table.tBodies[0].rows[row]?.classList.add("current");
        links.forEach((link, index) => (link.tabIndex = index === Math.max(0, row) ? 0 : -1));
        byId("functions").replaceChildren(table);
        return links[Math.max(0, row)];
    }

    /**
     * @param {Choice} choice
     * @param {number} name
     */
    drawDetails(choice, name) {
        const {profile} = this;
        const found = this.graph.functions(profile.weights(choice)).get(name);
        byId("function-name").textContent = profile.data.names[name] ?? "No function is chosen";
        const edges = (/** @type {string} */ heading, /** @type {Map<number, number>} */ weights) => {
            if (!found || weights.size === 0) return [];
            const rows = [...weights].sort((a, b) => b[1] - a[1]).slice(0, MOST_FUNCTION_ROWS);
            const cut = rows.length < weights.size ? ` (${rows.length} of ${weights.size})` : "";
            const columns = [{heading: "% of its total"}, {heading: "total"}, {heading: heading + cut, is_text: true}];
            return [makeTable(columns, rows.map(([other, weight]) =>
                [formatShare(weight / found.total), profile.format(weight, choice), this.link(other)]))];
        };
        const absent = element("p", "It has no samples in this view of what is chosen.", "hint");
        const box = byId("function");
        byId("hottest").textContent = "";
        box.replaceChildren(...(name < 0 ? [] : [
            ...(found ? edges("called from", found.callers) : [absent]),
            ...this.listings(choice, name),
            ...(found ? edges("calls", found.callees) : [])]));
        // The least scrolling that shows the line and some after it, so that the callers stay in sight if they can.
        const line = box.querySelector(".hottest")?.getBoundingClientRect();
        const below = line ? line.bottom + 3 * line.height - box.getBoundingClientRect().bottom : -box.scrollTop;
        box.scrollTop += below;
    }

    /**
     * @param {Choice} choice
     * @param {number} name
     */
    listings(choice, name) {
        const {source, event} = this.profile.data;
        const listings = source.listings.filter((listing) => listing.name === name);
        if (listings.length === 0) {
            const why = source.is_whole ? "They are known for code that is built with -g." :
                "It holds those of the heaviest functions; `mpisample-report source` has all.";
            return [element("p", `The page has no source lines for it. ${why}`, "hint")];
        }
        const onCpu = choice.measure === "cpu";
        const amount = (/** @type {number} */ weight) => (weight === 0 ? "" : this.profile.formatSamples(weight));
        const weigh = (/** @type {SourceLine} */ [, wall, ownWall, cpu, ownCpu]) =>
            (onCpu ? {total: cpu, inCalls: cpu - ownCpu} : {total: wall, inCalls: wall - ownWall});
        const [hottest] = listings.flatMap(({lines}) => lines).filter((line) => line[0] > 0 && weigh(line).total > 0)
            .sort((a, b) => weigh(b).total - weigh(a).total);
        return listings.flatMap(({file, lines}) => {
            const hasText = lines.some((line) => line[5] !== undefined);
            // What is left of a line without its calls holds [kernel] and [blocked], unlike a function's own time.
            const table = makeTable(
                [{heading: "total"}, {heading: "in calls"}, {heading: "line"}, {heading: "", is_text: true}],
                lines.map((line) =>
                    [amount(weigh(line).total), amount(weigh(line).inCalls), String(line[0] || "?"), line[5] ?? ""]));
            if (lines.includes(hottest)) {
                table.tBodies[0].rows[lines.indexOf(hottest)].classList.add("hottest");
                byId("hottest").textContent = `hottest at ${source.files[file].split("/").pop()}:${hottest[0]}`;
            }
            table.className = "source";
            lines.forEach(([line, wall], index) => {
                const row = table.tBodies[0].rows[index];
                row.classList.toggle("current", hasText && wall > 0);
                row.classList.toggle("gap", hasText && index > 0 && line > lines[index - 1][0] + 1);
            });
            const scope = `${event || (onCpu ? "CPU time" : "Wall time")} of all ranks, callers and the whole time.`;
            const remedy = source.has_text ? " The file was not found." : " Make the page with --source for the text.";
            return [element("h3", source.files[file]), element("p", scope + (hasText ? "" : remedy), "hint"), table];
        });
    }
}
