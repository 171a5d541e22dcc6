"use strict";
/* exported Calls */

const NARROWEST_WINDOW_NS = 20;

/** Answers questions about the traced calls. It does not touch the document. */
class Calls {
    /** @param {RunData} data */
    constructor({trace, picture}) {
        /** @type {Call[]} */
        this.all = [];
        /** Each row holds the calls of one depth, in order of time. */
        this.lanes = (trace?.lanes ?? []).map(({rank, thread, calls}, lane) =>
            ({rank: picture.ranks[rank], thread, rows: this.unpack(calls, trace?.texts ?? [], lane)}));
        this.start = this.all.reduce((first, call) => Math.min(first, call.start), picture.from_ns);
        this.end = this.all.reduce((last, call) => Math.max(last, call.end), picture.to_ns);
        this.matching = remembered(this.findMatches.bind(this));
        this.inTimeOrder = remembered(this.findChosen.bind(this));
        this.longestFirst = remembered((/** @type {Call[]} */ calls) =>
            [...calls].sort((a, b) => b.busy / b.count - a.busy / a.count));
    }

    /**
     * @param {Numbers} text
     * @param {string[]} texts
     * @param {number} lane
     */
    unpack(text, texts, lane) {
        const numbers = new NumberReader(text);
        /** @type {Call[][]} */
        const rows = [];
        for (let start = 0; numbers.hasMore();) {
            const rise = numbers.next();
            start += rise % 2 === 0 ? rise / 2 : -(rise + 1) / 2;
            const [duration, level, count] = [numbers.next(), numbers.next(), numbers.next()];
            const busy = count > 1 ? numbers.next() : duration;
            const [name, site, pattern] = [texts[numbers.next()], texts[numbers.next()], texts[numbers.next()]];
            const call = {number: this.all.length, lane, start, end: start + duration, depth: level >> 1,
                unfinished: level % 2 === 1, count, busy, name, site,
                details: pattern.replace(/#/g, () => String(numbers.next()))};
            while (rows.length <= call.depth) rows.push([]);
            rows[call.depth].push(call);
            this.all.push(call);
        }
        return rows;
    }

    /**
     * The place in a row of the first call that ends at this time or later.
     * @param {Call[]} row
     * @param {number} time
     */
    static firstAfter(row, time) {
        let [low, high] = [0, row.length];
        while (low < high) {
            const middle = (low + high) >> 1;
            if (row[middle].end < time) low = middle + 1;
            else high = middle;
        }
        return low;
    }

    /**
     * @param {Call} call
     * @param {number} time
     */
    static distance(call, time) {
        return Math.max(0, call.start - time, time - call.end);
    }

    /**
     * @param {Call} call
     * @param {number[]} window
     */
    static overlaps({start, end}, [from, to]) {
        return end >= from && start <= to;
    }

    /**
     * @param {Call[]} row
     * @param {number} time
     * @returns {Call | undefined}
     */
    static nearest(row, time) {
        const place = Calls.firstAfter(row, time);
        return row.slice(Math.max(0, place - 1), place + 1)
            .sort((a, b) => Calls.distance(a, time) - Calls.distance(b, time))[0];
    }

    /**
     * The nearest window that the timeline can show.
     * @param {number} from
     * @param {number} to
     */
    within(from, to) {
        const width = Math.round(clamp(to - from, NARROWEST_WINDOW_NS, this.end - this.start));
        const start = Math.round(clamp((from + to - width) / 2, this.start, this.end - width));
        return [start, start + width];
    }

    /**
     * The calls whose name, details or site hold the text in any case.
     * @param {string} text
     */
    findMatches(text) {
        const wanted = text.toLowerCase();
        return new Set(text === "" ? [] : this.all.filter(({name, details, site}) =>
            `${name}\n${details}\n${site}`.toLowerCase().includes(wanted)));
    }

    /**
     * The calls of these ranks that reach into this time, in order of their start. A text keeps only its matches.
     * @param {string} text
     * @param {number[]} ranks
     * @param {number} from
     * @param {number} to
     */
    findChosen(text, ranks, from, to) {
        const isShown = this.lanes.map(({rank}) => ranks.includes(rank));
        return (text ? [...this.matching(text)] : this.all)
            .filter((call) => isShown[call.lane] && Calls.overlaps(call, [from, to])).sort((a, b) => a.start - b.start);
    }

    /** @param {Call} call */
    describe({lane, name, start, end, count, busy, unfinished, details, site}) {
        const {rank, thread} = this.lanes[lane];
        const time = count > 1 ? `${counted(count, "call")} took ${formatDuration(busy)} within ` : "";
        return [`${name} on rank ${rank}, thread ${thread}`,
            `${time}${formatDuration(end - start)}, from ${formatMoment(start)} s${unfinished ? ", unfinished" : ""}`,
            details, site && `called from ${site}`].filter(Boolean).join("\n");
    }
}
