"use strict";
/* exported CallGraph */

/** Sums the tree by function, as `mpisample-report callgraph` does. A recursion counts once. */
class CallGraph {
    /** @param {Profile} profile */
    constructor(profile) {
        this.profile = profile;
        this.nodes = profile.data.nodes;
        this.nameCount = profile.data.names.length;
        const {name, parent} = this.nodes;
        this.isFirstOfName = this.firstOnPath(profile.children, (node) => name[node]);
        this.isFirstOfEdge = this.firstOnPath(profile.children, (node) =>
            (this.isFunction(parent[node]) ? name[parent[node]] * this.nameCount + name[node] : -1));
        this.functions = remembered(this.sum.bind(this));
        this.matches = remembered(this.findMatches.bind(this));
    }

    /**
     * The root and the programs' names under it are none.
     * @param {number} node
     */
    isFunction(node) {
        return this.nodes.parent[node] > 0;
    }

    /**
     * For each function's node, whether none of its callers has the same key.
     * @param {number[][]} children
     * @param {(node: number) => number} keyOf
     */
    firstOnPath(children, keyOf) {
        const isFirst = new Uint8Array(children.length);
        const onPath = new Set();
        // A negative entry ends the visit of a node. Stacks are too deep for a recursion here.
        const pending = children[0].flatMap((program) => children[program]);
        for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
            const key = keyOf(Math.abs(node));
            if (node < 0) {
                onPath.delete(key);
                continue;
            }
            if (!onPath.has(key)) {
                isFirst[node] = 1;
                onPath.add(key);
                pending.push(-node);
            }
            for (const child of children[node]) pending.push(child);
        }
        return isFirst;
    }

    /**
     * The nodes that a search goes through: those whose names fit best first, and then the heaviest.
     * @param {string} text
     * @param {Weights} weights
     */
    findMatches(text, {totals}) {
        const {profile, nodes: {name}} = this;
        const misfits = profile.matchingNames(text).map((matches, each) => (matches ? profile.misfit(each, text) : -1));
        return [...totals.keys()]
            .filter((node) => misfits[name[node]] >= 0 && totals[node] > 0 &&
                (this.isFirstOfName[node] || !this.isFunction(node)))
            .sort((a, b) => misfits[name[a]] - misfits[name[b]] || totals[b] - totals[a]);
    }

    /**
     * By name. Callers and callees map names to weights.
     * @param {Weights} weights
     */
    sum({own, totals}) {
        const {name, parent} = this.nodes;
        /** @typedef {Map<number, number>} Edges */
        /** @type {Map<number, {name: number, own: number, total: number, callers: Edges, callees: Edges}>} */
        const functions = new Map();
        const of = (/** @type {number} */ node) => {
            const found = functions.get(name[node]) ||
                {name: name[node], own: 0, total: 0, callers: new Map(), callees: new Map()};
            functions.set(name[node], found);
            return found;
        };
        for (let node = 1; node < totals.length; node++) {
            const total = this.isFunction(node) ? totals[node] : own[node];
            if (total === 0) continue;
            const callee = of(node);
            callee.own += own[node];
            if (this.isFirstOfName[node] || !this.isFunction(node)) callee.total += total;
            if (!this.isFirstOfEdge[node] || !this.isFunction(parent[node])) continue;
            const caller = of(parent[node]);
            const weight = (callee.callers.get(caller.name) || 0) + total;
            callee.callers.set(caller.name, weight);
            caller.callees.set(callee.name, weight);
        }
        return functions;
    }
}
