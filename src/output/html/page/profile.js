"use strict";
/* exported Profile */

/** One layer of Cells. */
class CellWeights {
    /**
     * @param {Numbers} text
     * @param {number} columns
     */
    constructor(text, columns) {
        const numbers = new NumberReader(text);
        this.columns = columns;
        this.starts = [0];
        this.keys = new Uint32Array(numbers.bytes.length >> 1);
        this.weights = new Float64Array(numbers.bytes.length >> 1);
        for (let entry = 0; numbers.hasMore(); this.starts.push(entry)) {
            for (let left = numbers.next(), key = 0; left > 0; left--, entry++) {
                this.keys[entry] = key += numbers.next();
                this.weights[entry] = numbers.next();
            }
        }
    }

    /**
     * The weight of each key.
     * @param {number} keyCount
     * @param {boolean[]} groups
     * @param {number} from
     * @param {number} to
     */
    sum(keyCount, groups, from, to) {
        const {columns, starts, keys, weights} = this;
        const sums = new Float64Array(keyCount);
        groups.forEach((chosen, group) => {
            const end = chosen ? starts[group * columns + to] : 0;
            for (let entry = starts[group * columns + from]; entry < end; entry++) sums[keys[entry]] += weights[entry];
        });
        return sums;
    }
}

/** Answers questions about the samples. It does not touch the document. */
class Profile {
    /** @param {RunData} data */
    constructor(data) {
        const {cells, picture, nodes} = data;
        const layer = (/** @type {Numbers} */ text) => new CellWeights(text, cells.columns);
        this.data = data;
        this.states = layer(cells.states);
        this.samples = layer(cells.samples);
        this.blame = layer(cells.blame || "");
        this.counters = new Map(data.counters.map((name, index) => [name, layer(cells.counters[index])]));
        /** @type {View[]} */
        this.views = cells.blame === null ? ["user", "mpi", "expert"] : ["user", "mpi", "expert", "blame"];
        this.measures = [...(data.event ? ["wall"] : ["wall", "cpu"]), ...data.counters];
        this.columnNs = (picture.to_ns - picture.from_ns) / cells.columns;
        this.groups = cells.first_rows.map((fromRow, group) => {
            const toRow = cells.first_rows[group + 1] ?? picture.rows.length;
            return {fromRow, toRow, first: picture.rows[fromRow].first, end: picture.rows[toRow - 1].end};
        });
        this.children = nodes.parent.map(() => /** @type {number[]} */ ([]));
        nodes.parent.forEach((parent, node) => node > 0 && this.children[parent].push(node));
        for (const siblings of this.children) siblings.sort((a, b) => (this.name(a) < this.name(b) ? -1 : 1));
        this.lowerNames = data.names.map((name) => name.toLowerCase());
        this.ranksOf = remembered(this.findRanks.bind(this));
        /** @type {(view: View, measure: string, ranks: string, from: number, to: number) => Weights} */
        this.weighOnce = remembered((view, measure, ranks, from, to) => this.weigh({view, measure, ranks, from, to}));
    }

    /** @param {number} node */
    name(node) {
        return this.data.names[this.data.nodes.name[node]];
    }

    /**
     * What a sound list really covers, which is more than it asks for where ranks share a group.
     * @param {string} list
     */
    findRanks(list) {
        const all = this.data.picture.ranks;
        const isAsked = /** @type {boolean[]} */ (readRankList(list, all));
        const groups = this.groups.map(({first, end}) => isAsked.slice(first, end).includes(true));
        const ranks = this.groups.flatMap(({first, end}, group) => (groups[group] ? all.slice(first, end) : []));
        const isAll = ranks.length === all.length;
        const asked = all.filter((_, place) => isAsked[place]);
        return {groups, ranks, asked, isAll, text: isAll ? "all ranks" : describeRanks(ranks)};
    }

    /**
     * The command that makes this page for only these ranks, quoted for a shell.
     * @param {number[]} ranks rising
     */
    commandFor(ranks) {
        const file = ranks.length === 1 ? `rank-${ranks[0]}.html` : "ranks.html";
        return ["mpisample-report", "html", "--ranks", rankList(ranks), "-o", file, ...this.data.arguments]
            .map((word) => (/^[\w,.:=/@+-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`)).join(" ");
    }

    /** @param {number} column */
    edge(column) {
        return this.data.picture.from_ns + column * this.columnNs;
    }

    /**
     * The fewest columns that cover a time range, or else what is wrong with it.
     * @param {number} from nanoseconds
     * @param {number} to
     */
    columnsOf(from, to) {
        const {from_ns: start, end_ns: end, to_ns: last} = this.data.picture;
        if (from >= last || to <= start) {
            return `This page goes from ${formatMoment(start)} s to ${(end / 1e9).toFixed(3)} s.`;
        }
        if (from >= to) return "The range has to begin before it ends.";
        const place = (/** @type {number} */ ns) => clamp((ns - start) / this.columnNs, 0, this.data.cells.columns);
        return {from: Math.floor(place(from)), to: Math.ceil(place(to))};
    }

    /** @param {Choice} choice */
    hasRange({from, to}) {
        return from > 0 || to < this.data.cells.columns;
    }

    /** @param {Choice} choice */
    describe(choice) {
        const [from, to] = [choice.from, choice.to].map((column) => formatMoment(this.edge(column)));
        return this.ranksOf(choice.ranks).text + (this.hasRange(choice) ? `, from ${from} s to ${to} s` : "");
    }

    /**
     * The counter that a choice shows, if any. Blame is always in time.
     * @param {Pick<Choice, "view" | "measure">} choice
     */
    counter({view, measure}) {
        return view === "blame" ? undefined : this.counters.get(measure);
    }

    /**
     * What a choice counts, where that is not time.
     * @param {Choice} choice
     */
    event(choice) {
        return this.counter(choice) ? choice.measure : this.data.event;
    }

    /** @param {number} weight of samples */
    formatSamples(weight) {
        const amount = weight * this.data.period;
        return this.data.event ? Math.round(amount).toLocaleString("en") : formatSeconds(amount);
    }

    /**
     * @param {number} weight
     * @param {Choice} choice
     */
    format(weight, choice) {
        if (this.counter(choice)) return weight.toLocaleString("en");
        return this.formatSamples(choice.view === "blame" ? weight / this.data.cells.blame_parts : weight);
    }

    /** @param {Choice} choice */
    split({ranks, from, to}) {
        return this.states.sum(this.data.states.length, this.ranksOf(ranks).groups, from, to);
    }

    /** @param {View} view */
    leaves(view) {
        return this.data.stacks[view === "blame" ? "user" : view];
    }

    /**
     * Adds each node's weight to those of its callers.
     * @param {Float64Array} weights
     */
    addUp(weights) {
        const {parent} = this.data.nodes;
        for (let node = weights.length - 1; node > 0; node--) weights[parent[node]] += weights[node];
        return weights;
    }

    /**
     * @param {Pick<Choice, "view" | "measure" | "ranks" | "from" | "to">} choice
     * @returns {Weights}
     */
    weigh(choice) {
        const {stacks, nodes, states} = this.data;
        const layer = choice.view === "blame" ? this.blame : this.counter(choice) || this.samples;
        const byStack = layer.sum(stacks.state.length, this.ranksOf(choice.ranks).groups, choice.from, choice.to);
        const onlyCpu = layer === this.samples && choice.measure === "cpu";
        const own = new Float64Array(nodes.parent.length);
        const byState = states.map(() => own.slice());
        this.leaves(choice.view).forEach((leaf, stack) => {
            if (leaf === 0 || (onlyCpu && stacks.off_cpu[stack])) byStack[stack] = 0;
            own[leaf] += byStack[stack];
            byState[stacks.state[stack]][leaf] += byStack[stack];
        });
        return {byStack, own, totals: this.addUp(own.slice()), byState: byState.map((each) => this.addUp(each))};
    }

    /**
     * The same object for as long as the weights stay.
     * @param {Choice} choice
     */
    weights({view, measure, ranks, from, to}) {
        return this.weighOnce(view, measure, ranks, from, to);
    }

    /**
     * For each name, whether it holds the text in any case.
     * @param {string} text
     */
    matchingNames(text) {
        const wanted = text.toLowerCase();
        return this.lowerNames.map((name, number) => number > 0 && wanted !== "" && name.includes(wanted));
    }

    /**
     * How well a matching name fits the text: 0 if it is the text, 1 if it is so but for case, scope, parameters or
     * Fortran's underscore, and else 2.
     * @param {number} name
     * @param {string} text
     */
    misfit(name, text) {
        if (this.data.names[name] === text) return 0;
        const [lower, wanted] = [this.lowerNames[name], text.toLowerCase()];
        const bare = lower.replace(/\(anonymous namespace\)/g, "").split("(")[0];
        return [lower, bare].includes(wanted) || bare === `${wanted}_` || bare.endsWith(`::${wanted}`) ? 1 : 2;
    }

    /**
     * The nodes with one of these names and without such a caller.
     * @param {boolean[]} names
     * @param {Float64Array} totals
     */
    outermost(names, totals) {
        const {nodes} = this.data;
        const covered = new Uint8Array(totals.length);
        const found = [];
        for (let node = 1; node < totals.length; node++) {
            covered[node] = covered[nodes.parent[node]] || Number(names[nodes.name[node]]);
            if (covered[node] && !covered[nodes.parent[node]] && totals[node] > 0) found.push(node);
        }
        return found;
    }

    /**
     * The other views in which one of these names has samples.
     * @param {boolean[]} names
     * @param {Choice} choice
     */
    otherViewsWith(names, choice) {
        if (!names.includes(true)) return [];
        return this.views.filter((view) => view !== choice.view && view !== "blame" &&
            this.outermost(names, this.weigh({...choice, view}).totals).length > 0);
    }

    /**
     * The node that stands for the chosen zoom in the chosen view: the same function in the same stacks, or else the
     * nearest of its callers that the view has.
     * @param {Choice} choice
     */
    zoomIn(choice) {
        const {byStack, totals} = this.weights(choice);
        if (totals[choice.zoom] > 0) return choice.zoom;
        const {nodes: {parent}, stacks} = this.data;
        const inside = new Uint8Array(parent.length);
        inside[choice.zoom] = 1;
        for (let node = choice.zoom + 1; node < parent.length; node++) inside[node] = inside[parent[node]];
        const shared = new Float64Array(parent.length);
        this.leaves(choice.view).forEach((leaf, stack) => {
            if (inside[stacks.user[stack]] || inside[stacks.mpi[stack]] || inside[stacks.expert[stack]]) {
                shared[leaf] += byStack[stack];
            }
        });
        /** @type {Map<string, number>} */
        const heaviest = new Map();
        this.addUp(shared).forEach((weight, node) => {
            const rival = heaviest.get(this.name(node));
            if (weight > (rival === undefined ? 0 : shared[rival])) heaviest.set(this.name(node), node);
        });
        for (let node = choice.zoom; node > 0; node = parent[node]) {
            const found = totals[node] > 0 ? node : heaviest.get(this.name(node));
            if (found) return found;
        }
        return 0;
    }
}
