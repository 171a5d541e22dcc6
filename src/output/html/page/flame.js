"use strict";
/* exported FlameGraph */

const FRAME_HEIGHT = 20;
const NARROWEST_FRAME = 1.5;
const NARROWEST_LABEL = 26;
const SHOWN_CALLERS = 2;

/** The flame graph, with callers above their callees. */
class FlameGraph {
    /**
     * @param {Profile} profile
     * @param {(change: Partial<Choice>) => void} choose
     */
    constructor(profile, choose) {
        this.profile = profile;
        this.box = byId("flame");
        this.weights = {totals: new Float64Array(), byState: /** @type {Float64Array[]} */ ([])};
        this.matches = /** @type {boolean[]} */ ([]);
        const nodeOf = (/** @type {Event} */ event) => Number(/** @type {HTMLElement} */ (event.target).dataset.node);
        this.box.addEventListener("click", (event) => nodeOf(event) >= 0 && choose({zoom: nodeOf(event)}));
        this.box.addEventListener("mouseleave", hideTooltip);
        this.box.addEventListener("mousemove", (event) => {
            if (nodeOf(event) >= 0) showTooltip(event, this.describe(nodeOf(event)));
            else hideTooltip();
        });
    }

    /** @param {Choice} choice */
    draw(choice) {
        const {profile} = this;
        this.weights = profile.weigh(choice);
        const {totals} = this.weights;
        const found = profile.search(choice.search, totals);
        this.matches = found.matches;
        byId("matched").textContent = choice.search ? `${formatShare(found.weight / (totals[0] || 1))} match` : "";
        const range = profile.timeRange(choice).map(formatSeconds).join(" to ");
        const what = choice.view === "blame" ? " of waiting caused by" : " on";
        byId("selection").textContent =
            `${profile.formatWeight(totals[0])}${what} ${profile.describeRanks(choice)}, from ${range}`;
        if (totals[0] > 0) {
            this.drawFrames(totals[choice.zoom] > 0 ? choice.zoom : 0);
        } else {
            this.box.replaceChildren("This view has no samples in what is chosen.");
            this.box.style.height = "";
        }
    }

    /** @param {number} zoom */
    drawFrames(zoom) {
        const {totals} = this.weights;
        const frames = document.createDocumentFragment();
        const callers = [];
        for (let node = zoom; node > 0;) {
            node = this.profile.data.nodes.parent[node];
            callers.unshift(node);
        }
        // The root and the nearest callers are enough to zoom out again.
        callers.splice(1, callers.length - 1 - SHOWN_CALLERS);
        callers.forEach((node, depth) => frames.appendChild(this.frame(node, depth, 0, this.box.clientWidth))
            .classList.add("caller"));

        const scale = this.box.clientWidth / totals[zoom];
        const pending = [{node: zoom, depth: callers.length, left: 0}];
        let deepest = 0;
        for (let next = pending.pop(); next; next = pending.pop()) {
            frames.append(this.frame(next.node, next.depth, next.left, totals[next.node] * scale));
            deepest = Math.max(deepest, next.depth);
            let left = next.left;
            for (const node of this.profile.children[next.node]) {
                if (totals[node] * scale >= NARROWEST_FRAME) pending.push({node, depth: next.depth + 1, left});
                left += totals[node] * scale;
            }
        }
        this.box.replaceChildren(frames);
        this.box.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
    }

    /**
     * @param {number} node
     * @param {number} depth
     * @param {number} left
     * @param {number} width
     */
    frame(node, depth, left, width) {
        const label = width >= NARROWEST_LABEL ? this.profile.name(node) : "";
        const frame = element("div", label, this.matches[node] ? "frame match" : "frame");
        frame.dataset.node = String(node);
        frame.style.cssText =
            `left:${left}px;top:${depth * FRAME_HEIGHT}px;width:${width}px;background:${this.colour(node)}`;
        return frame;
    }

    /**
     * The program's own frames have the colour of computing; the others that of their commonest state.
     * @param {number} node
     */
    colour(node) {
        const {nodes, states} = this.profile.data;
        if (node === 0) return cssColour(STATE_COLOURS.blocked, 0.6);
        const weights = this.weights.byState.map((ofState) => ofState[node]);
        const key = nodes.by_state[node] ? states[weights.indexOf(Math.max(...weights))].key : "compute";
        return cssColour(STATE_COLOURS[key], 0.12 + 0.36 * nameHash(this.profile.name(node)));
    }

    /** @param {number} node */
    describe(node) {
        const {totals, byState} = this.weights;
        const states = this.profile.data.states.flatMap(({label}, state) =>
            (byState[state][node] > 0 ? [`${label} ${formatShare(byState[state][node] / totals[node])}`] : []));
        const amount = `${this.profile.formatWeight(totals[node])}, ${formatShare(totals[node] / totals[0])} of all`;
        return [this.profile.name(node), amount, states.join(", ")].join("\n");
    }
}
