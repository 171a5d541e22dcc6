"use strict";
/* exported Controls */

/** @type {Record<string, number>} */
const UNIT_NS = {"": 1e9, ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 6e10, h: 3.6e12};

/**
 * Nanoseconds, or NaN if the text is not a time.
 * @param {string} text
 */
function readTime(text) {
    const parts = /^(\d+\.?\d*|\.\d+)\s*(|ns|us|µs|ms|s|m|h)$/.exec(text);
    return parts ? Math.round(Number(parts[1]) * UNIT_NS[parts[2]]) : NaN;
}

/**
 * The fields and buttons with which the reader chooses.
 *
 * A field takes effect with each key. If it waited until it was left, the click that leaves it would redraw the page
 * between press and release, and be lost.
 */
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
        /** Whether the text that was typed last has left the choice as it was. */
        this.typedInVain = false;
        const listen = (/** @type {HTMLInputElement} */ typed, /** @type {() => void} */ read) => {
            typed.addEventListener("input", read);
            typed.addEventListener("change", () => {
                read();
                page.address.endGesture();
            });
        };
        listen(ranks, () => this.readRanks());
        listen(from, () => this.readTimes(from));
        listen(to, () => this.readTimes(to));
        listen(search, () => this.take({search: search.value.trim()}, "search"));
        onKeys(search, {Enter: () => page.goToMatch(1), "Shift+Enter": () => page.goToMatch(-1)});
        onKeys(document.documentElement, {Escape: () => this.undo()});
        byId("undo").addEventListener("click", () => this.undo());
        byId("reset").addEventListener("click", () => page.choose(page.text.none));
        this.addButtons();
        this.addShortcuts();
    }

    /** The links in the header and their keys, which save a walk through all that Tab reaches. */
    addShortcuts() {
        /** @type {Record<string, () => void>} */
        const shortcuts = {"/": () => {
            this.fields.search.select();
            this.fields.search.focus();
        }};
        for (const link of byId("parts").querySelectorAll("button")) {
            const [part, key] = [byId(link.value), link.getAttribute("aria-keyshortcuts") ?? ""];
            link.hidden = part.hidden;
            link.title = `Key: ${key}`;
            link.addEventListener("click", () => goToPart(part));
            if (!part.hidden) shortcuts[key] = () => goToPart(part);
        }
        onKeys(document.documentElement, shortcuts, (target) => !(target instanceof HTMLInputElement));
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

    /** Text in a field that has chosen nothing is the last thing that the reader did, so only that is taken back. */
    undo() {
        const {page} = this;
        const texts = this.texts(page.choice);
        const hasIdleText = this.typedInVain && Object.values(this.fields).some(({id, value}) => value !== texts[id]);
        if (!hasIdleText) page.address.undo();
        page.address.endGesture();
        page.followAddress();
    }

    /**
     * @param {Partial<Choice>} change
     * @param {string} gesture
     */
    take(change, gesture) {
        const {address} = this.page;
        const before = address.before(gesture);
        this.page.choose(change, gesture);
        this.typedInVain = address.text === before;
    }

    /**
     * While a text is wrong, the choice is that from before the typing began, and not that of a part of the text.
     * @param {string} gesture
     */
    takeNothing(gesture) {
        this.take(this.page.text.read(this.page.address.before(gesture)).choice, gesture);
    }

    readRanks() {
        const {page, profile, fields: {ranks: field}} = this;
        const found = readRankList(field.value, profile.data.picture.ranks);
        if (typeof found !== "string") return this.take({ranks: field.value.trim()}, "ranks");
        this.takeNothing("ranks");
        this.complain(`${found} Still showing ${profile.ranksOf(page.choice.ranks).text}.`, field);
    }

    /**
     * Reads both ends as they are typed, since either may be right only with the other's new text.
     * @param {HTMLInputElement} edited
     */
    readTimes(edited) {
        const fields = [this.fields.from, this.fields.to];
        const open = [-Infinity, Infinity];
        const times = fields.map(({value}, end) => (value.trim() ? readTime(value.trim()) : open[end]));
        const unread = fields[times.findIndex(Number.isNaN)];
        const found = unread ? `"${unread.value.trim()}" is not a time. Write it like 1.5, 200ms or 2m.` :
            this.profile.columnsOf(times[0], times[1]);
        if (typeof found === "string") {
            this.takeNothing("times");
            this.complain(found, unread ?? edited);
        } else {
            const {from, to, window} = this.page.choice;
            this.take({...found, window: found.from === from && found.to === to ? window : null}, "times");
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
     * What is in force, by the id of its field.
     * @param {Choice} choice
     * @returns {Record<string, string>}
     */
    texts(choice) {
        const moment = (/** @type {"from" | "to"} */ end) =>
            (choice[end] === this.page.text.none[end] ? "" : formatMoment(this.profile.edge(choice[end])));
        return {ranks: choice.ranks, from: moment("from"), to: moment("to"), search: choice.search};
    }

    /**
     * Makes the fields say what is in force.
     * @param {Choice} choice
     * @param {string} gesture The fields that are being typed in keep their text.
     */
    fill(choice, gesture) {
        const texts = this.texts(choice);
        const kept = gesture === "times" ? ["from", "to"] : [gesture];
        for (const field of Object.values(this.fields)) {
            if (!kept.includes(field.id)) field.value = texts[field.id];
            field.removeAttribute("aria-invalid");
        }
        this.typedInVain = false;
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
