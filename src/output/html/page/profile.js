"use strict";
/* exported Profile */

/** @param {string} text */
function decodeBase64(text) {
    const binary = atob(text);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    return bytes;
}

/** The weight of each stack in each cell. */
class CellWeights {
    /**
     * @param {string} encoded
     * @param {number} cellCount
     */
    constructor(encoded, cellCount) {
        const bytes = decodeBase64(encoded);
        let position = 0;
        const next = () => {
            let value = 0;
            for (let scale = 1; position < bytes.length; scale *= 128) {
                const byte = bytes[position++];
                value += (byte & 127) * scale;
                if (byte < 128) break;
            }
            return value;
        };
        this.starts = new Uint32Array(cellCount + 1);
        this.stacks = new Uint32Array(bytes.length >> 1);
        this.weights = new Float64Array(bytes.length >> 1);
        for (let cell = 0, entry = 0; cell < cellCount; cell++) {
            for (let left = next(), stack = 0; left > 0; left--, entry++) {
                stack += next();
                this.stacks[entry] = stack;
                this.weights[entry] = next();
            }
            this.starts[cell + 1] = entry;
        }
    }

    /**
     * @param {Float64Array} byStack
     * @param {number} fromCell
     * @param {number} toCell
     */
    addTo(byStack, fromCell, toCell) {
        for (let entry = this.starts[fromCell]; entry < this.starts[toCell]; entry++) {
            byStack[this.stacks[entry]] += this.weights[entry];
        }
    }
}

/** Answers questions about the data. It does not touch the document. */
class Profile {
    /** @param {PageData} data */
    constructor(data) {
        this.data = data;
        const cellCount = data.cells.first_rows.length * data.cells.columns;
        this.samples = new CellWeights(data.cells.samples, cellCount);
        this.blame = new CellWeights(data.cells.blame, cellCount);
        this.shares = decodeBase64(data.picture.shares);
        this.groups = data.cells.first_rows.map((fromRow, group, firstRows) => {
            const rows = data.picture.rows;
            const toRow = group + 1 < firstRows.length ? firstRows[group + 1] : rows.length;
            return {fromRow, toRow, first: rows[fromRow].first, last: rows[toRow - 1].last};
        });
        this.children = data.nodes.parent.map(() => /** @type {number[]} */ ([]));
        data.nodes.parent.forEach((parent, node) => node > 0 && this.children[parent].push(node));
        for (const nodes of this.children) nodes.sort((a, b) => (this.name(a) < this.name(b) ? -1 : 1));
    }

    /** @param {number} node */
    name(node) {
        return this.data.names[this.data.nodes.name[node]];
    }

    /** @param {number} weight */
    formatWeight(weight) {
        const amount = weight * this.data.weight;
        return this.data.event ? `${amount.toPrecision(3)} ${this.data.event}` : formatSeconds(amount);
    }

    /** @param {number} fraction of the picture's width */
    timeAt(fraction) {
        const {from_s: from, to_s: to} = this.data.picture;
        return from + (to - from) * fraction;
    }

    /** @param {Choice} choice */
    timeRange(choice) {
        return [choice.from, choice.to].map((column) => this.timeAt(column / this.data.cells.columns));
    }

    /**
     * The share of each state in one cell of the picture.
     * @param {number} row
     * @param {number} column
     */
    sharesAt(row, column) {
        const count = this.data.states.length;
        const start = (row * this.data.picture.columns + column) * count;
        return Array.from(this.shares.subarray(start, start + count), (share) => share / 255);
    }

    /**
     * The weight under each node, in all and for each state.
     * @param {Choice} choice
     */
    weigh(choice) {
        const {stacks, nodes, cells, states} = this.data;
        const byStack = new Float64Array(stacks.state.length);
        const source = choice.view === "blame" ? this.blame : this.samples;
        choice.groups.forEach((chosen, group) => {
            if (chosen) source.addTo(byStack, group * cells.columns + choice.from, group * cells.columns + choice.to);
        });
        const leaves = stacks[choice.view === "blame" ? "user" : choice.view];
        const byState = states.map(() => new Float64Array(nodes.parent.length));
        byStack.forEach((weight, stack) => {
            const hidden = leaves[stack] === 0 || (choice.clock === "cpu" && stacks.off_cpu[stack]);
            if (!hidden) byState[stacks.state[stack]][leaves[stack]] += weight;
        });
        const totals = new Float64Array(nodes.parent.length);
        for (const weights of byState) {
            for (let node = weights.length - 1; node > 0; node--) weights[nodes.parent[node]] += weights[node];
            weights.forEach((weight, node) => (totals[node] += weight));
        }
        return {totals, byState};
    }

    /**
     * The nodes whose name holds the text, in any case, and their weight with nested matches counted once.
     * @param {string} text
     * @param {Float64Array} totals
     */
    search(text, totals) {
        const {names, nodes} = this.data;
        const wanted = text.toLowerCase();
        const nameMatches = names.map((name) => wanted !== "" && name.toLowerCase().includes(wanted));
        const matches = nodes.name.map((name, node) => node > 0 && nameMatches[name]);
        const covered = matches.slice();
        let weight = 0;
        for (let node = 1; node < matches.length; node++) {
            if (covered[nodes.parent[node]]) covered[node] = true;
            else if (matches[node]) weight += totals[node];
        }
        return {matches, weight};
    }

    /**
     * The groups that hold any rank of a list such as `0,4-7,0-1023:64`. Null if it is no such list or matches none.
     * @param {string} list
     */
    groupsOf(list) {
        if (["", "all"].includes(list.trim())) return this.groups.map(() => true);
        const chosen = this.groups.map(() => false);
        for (const item of list.split(",")) {
            const parts = /^\s*(\d+)(?:-(\d+)(?::([1-9]\d*))?)?\s*$/.exec(item);
            if (!parts) return null;
            const [low, high, step] = [parts[1], parts[2] || parts[1], parts[3] || "1"].map(Number);
            this.groups.forEach(({first, last}, group) => {
                const lowestInGroup = low + Math.max(0, Math.ceil((first - low) / step)) * step;
                if (lowestInGroup <= Math.min(last, high)) chosen[group] = true;
            });
        }
        return chosen.includes(true) ? chosen : null;
    }

    /**
     * The ranks that a choice really covers, which is more than was asked for where ranks share a group.
     * @param {Choice} choice
     */
    describeRanks(choice) {
        if (!choice.groups.includes(false)) return "all ranks";
        /** @type {number[][]} */
        const runs = [];
        this.groups.forEach(({first, last}, group) => {
            if (!choice.groups[group]) return;
            if (choice.groups[group - 1]) runs[runs.length - 1][1] = last;
            else runs.push([first, last]);
        });
        const text = runs.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(",");
        return `${/^\d+$/.test(text) ? "rank" : "ranks"} ${text}`;
    }
}
