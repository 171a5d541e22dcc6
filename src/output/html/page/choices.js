"use strict";
/* exported ChoiceText */

/** Turns a choice into the part of an address after `#`, and back. */
class ChoiceText {
    /**
     * @param {Profile} profile
     * @param {Calls} calls
     */
    constructor(profile, calls) {
        this.profile = profile;
        this.calls = calls;
        /** @type {Choice} */
        this.none = {view: "user", measure: "wall", ranks: "", from: 0, to: profile.data.cells.columns, zoom: 0,
            name: -1, search: "", window: null, call: -1};
    }

    /** @param {Choice} choice */
    fields({view, measure, ranks, from, to, zoom, name, search, window, call}) {
        const {profile} = this;
        return {view, measure, ranks, from: formatMoment(profile.edge(from)), to: formatMoment(profile.edge(to)),
            zoom: String(zoom), function: profile.data.names[name] ?? "", search,
            calls: window ? window.map(formatMoment).join("_") : "", call: String(call)};
    }

    /** @param {Choice} choice */
    write(choice) {
        const usual = Object.values(this.fields(this.none));
        const changed = Object.entries(this.fields(choice)).filter(([, value], index) => value !== usual[index]);
        return new URLSearchParams(changed).toString();
    }

    /**
     * Leaves out what this page cannot show, and says so.
     * @param {string} text
     */
    read(text) {
        const {profile, calls} = this;
        const {picture, nodes, names} = profile.data;
        const choice = {...this.none};
        const below = (/** @type {string} */ value, /** @type {number} */ end) =>
            /^\d+$/.test(value) && Number(value) < end;
        const ns = (/** @type {string} */ value) => Math.round(Number(value || NaN) * 1e9);
        const range = (/** @type {number} */ from, /** @type {number} */ to) => {
            const columns = profile.columnsOf(from, to);
            return !Number.isNaN(to - from) && typeof columns !== "string" && columns;
        };
        /** @type {Record<string, (value: string) => Partial<Choice> | false>} */
        const readers = {
            view: (value) => profile.views.some((view) => view === value) && {view: /** @type {View} */ (value)},
            measure: (measure) => profile.measures.includes(measure) && {measure},
            ranks: (ranks) => typeof readRankList(ranks, picture.ranks) !== "string" && {ranks},
            from: (value) => range(ns(value), profile.edge(choice.to)),
            to: (value) => range(profile.edge(choice.from), ns(value)),
            zoom: (value) => below(value, nodes.parent.length) && {zoom: Number(value)},
            function: (value) => names.includes(value) && {name: names.indexOf(value)},
            search: (search) => ({search: search.trim()}),
            calls: (value) => {
                const [from, to] = value.split("_").map(ns);
                return from < to && Number.isFinite(to - from) && {window: calls.within(from, to)};
            },
            call: (value) => below(value, calls.all.length) && {call: Number(value)},
        };
        const unknown = [];
        for (const [key, value] of new URLSearchParams(text)) {
            const change = Object.keys(readers).includes(key) && readers[key](value);
            if (change) Object.assign(choice, change);
            else unknown.push(`${key}=${value}`);
        }
        const problem = unknown.length ? `This page cannot show ${unknown.join(" and ")} from the address.` : "";
        return {choice, problem};
    }
}
