"use strict";
/* exported Controls */

/** @type {Record<string, number>} */
const UNIT_NS = {"": 1e9, ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 6e10, h: 3.6e12};

/** The fields and buttons with which the reader chooses. */
class Controls {
    /**
     * @param {Profile} profile
     * @param {Page} page
     */
    constructor(profile, page) {
        this.profile = profile;
        this.page = page;
        const field = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (byId(id));
        this.fields = {ranks: field("ranks"), from: field("from"), to: field("to"), search: field("search")};
        const {ranks, from, to, search} = this.fields;
        ranks.addEventListener("input", () => this.readRanks());
        from.addEventListener("change", () => this.readTime("from"));
        to.addEventListener("change", () => this.readTime("to"));
        search.addEventListener("input", () => page.choose({search: search.value}, "search"));
        for (const typed of [ranks, search]) typed.addEventListener("change", () => page.address.endGesture());
        onKeys(search, {Enter: () => page.goToMatch(1), "Shift+Enter": () => page.goToMatch(-1)});
        onKeys(document.documentElement, {Escape: () => this.undo()});
        byId("undo").addEventListener("click", () => this.undo());
        byId("reset").addEventListener("click", () => page.choose(page.text.none));
        window.addEventListener("keydown", (event) => {
            if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
            event.preventDefault();
            search.select();
            search.focus();
        });
        this.addButtons();
    }

    addButtons() {
        const {profile, page} = this;
        for (const each of byId("views").querySelectorAll("button")) {
            const view = profile.views.find((name) => name === each.value);
            if (view) each.addEventListener("click", () => page.choose({view}));
            else each.remove();
        }
        const labels = new Map([["wall", profile.data.event || "Wall"], ["cpu", "CPU"]]);
        for (const measure of profile.measures) {
            byId("measures").appendChild(button(labels.get(measure) ?? measure, () => page.choose({measure})))
                .setAttribute("value", measure);
        }
    }

    /** Wrong text in a field is the last thing that the reader did. */
    undo() {
        if (!byId("controls").querySelector("[aria-invalid]")) this.page.address.undo();
        this.page.address.endGesture();
        this.page.followAddress();
    }

    /** While the list is wrong, the ranks are those from before the typing began, and not of a part of it. */
    readRanks() {
        const {page, profile, fields: {ranks: field}} = this;
        const typed = field.value;
        const found = readRankList(typed, profile.data.picture.ranks);
        const isWrong = typeof found === "string";
        const ranks = isWrong ? page.text.read(page.address.before("ranks")).choice.ranks : typed.trim();
        page.choose({ranks}, "ranks");
        if (isWrong) this.complain(`${found} Still showing ${profile.ranksOf(ranks).text}.`, field);
    }

    /** @param {"from" | "to"} end */
    readTime(end) {
        const {page, profile} = this;
        const {from_ns: start, end_ns: finish} = profile.data.picture;
        const field = this.fields[end];
        const typed = field.value.trim();
        const parts = /^(\d+\.?\d*|\.\d+)\s*(|ns|us|µs|ms|s|m|h)$/.exec(typed);
        const ns = parts ? Number(parts[1]) * UNIT_NS[parts[2]] : NaN;
        const [from, to] = end === "from" ? [ns, profile.edge(page.choice.to)] : [profile.edge(page.choice.from), ns];
        if (typed === "") {
            page.choose({[end]: page.text.none[end], window: null});
        } else if (!parts) {
            this.complain(`"${typed}" is not a time. Write it like 1.5, 200ms or 2m.`, field);
        } else if (from >= finish || to <= start) {
            this.complain(`This page goes from ${formatMoment(start)} s to ${(finish / 1e9).toFixed(3)} s.`, field);
        } else if (from >= to) {
            this.complain("The range has to begin before it ends.", field);
        } else {
            const column = end === "from" ? Math.min(profile.columnAt(ns), page.choice.to - 1) :
                Math.max(profile.columnAt(ns), page.choice.from + 1);
            page.choose({[end]: column, window: null});
        }
    }

    /**
     * @param {string} problem
     * @param {HTMLInputElement} [field]
     */
    complain(problem, field) {
        byId("problem").textContent = problem;
        field?.setAttribute("aria-invalid", "true");
    }

    /**
     * Makes the fields say what is in force.
     * @param {Choice} choice
     * @param {string} gesture A field that is being typed in keeps its text.
     */
    fill(choice, gesture) {
        const {profile} = this;
        const moment = (/** @type {"from" | "to"} */ end) =>
            (choice[end] === this.page.text.none[end] ? "" : formatMoment(profile.edge(choice[end])));
        const texts = {ranks: choice.ranks, from: moment("from"), to: moment("to"), search: choice.search};
        for (const [id, text] of Object.entries(texts)) {
            if (id !== gesture) /** @type {HTMLInputElement} */ (byId(id)).value = text;
            byId(id).removeAttribute("aria-invalid");
        }
        byId("problem").textContent = "";
        for (const each of byId("views").querySelectorAll("button")) {
            each.setAttribute("aria-pressed", String(each.value === choice.view));
        }
        for (const each of byId("measures").querySelectorAll("button")) {
            each.disabled = choice.view === "blame";
            each.setAttribute("aria-pressed", String(each.value === (each.disabled ? "wall" : choice.measure)));
        }
    }
}
