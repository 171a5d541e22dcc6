"use strict";
/* exported FlameGraph */

const FRAME_HEIGHT = 20;
const NARROWEST_FRAME = 1.5;
const NARROWEST_LABEL = 26;
const SHOWN_CALLERS = 2;
const VIEW_NAMES = {user: "User", mpi: "MPI", expert: "Expert", blame: "Blame"};

/** The flame graph, with callers above their callees. */
class FlameGraph {
    /**
     * @param {Profile} profile
     * @param {CallGraph} graph
     * @param {Page} page
     */
    constructor(profile, graph, page) {
        this.profile = profile;
        this.graph = graph;
        this.page = page;
        this.box = byId("flame");
        this.matches = /** @type {boolean[]} */ ([]);
        /** @type {Map<EventTarget | null, Frame>} */
        this.frames = new Map();
        /** @type {Frame | undefined} The one that Tab reaches. */
        this.cursor = undefined;
        this.changed = changeDetector();
        this.followPointer();
        this.followKeys();
    }

    /** @param {number} node */
    zoomTo(node) {
        return {zoom: node, name: this.profile.data.nodes.parent[node] > 0 ? this.profile.data.nodes.name[node] : -1};
    }

    followPointer() {
        this.box.addEventListener("click", (event) => {
            const frame = this.frames.get(event.target);
            if (frame) this.page.choose(this.zoomTo(frame.node));
        });
        this.box.addEventListener("mouseleave", hideTooltip);
        this.box.addEventListener("mousemove", (event) => {
            const frame = this.frames.get(event.target);
            if (frame) showTooltip(event, this.describe(frame.node));
            else hideTooltip();
        });
    }

    followKeys() {
        /** @param {(frame: Frame, from: Frame) => number} score is above 0 for the frames that may be next */
        const move = (score) => () => {
            const from = this.cursor;
            if (!from) return;
            const [next] = [...this.frames.values()].filter((frame) => score(frame, from) > 0)
                .sort((a, b) => score(b, from) - score(a, from));
            if (next) this.focus(next);
        };
        const overlap = (/** @type {Frame} */ a, /** @type {Frame} */ b) =>
            Math.min(a.left + a.width, b.left + b.width) - Math.max(a.left, b.left) - NARROWEST_FRAME / 2;
        const zoom = () => this.cursor && this.page.choose(this.zoomTo(this.cursor.node));
        onKeys(this.box, {
            ArrowUp: move((frame, from) => (frame.depth === from.depth - 1 ? overlap(frame, from) : 0)),
            ArrowDown: move((frame, from) => (frame.depth === from.depth + 1 ? overlap(frame, from) : 0)),
            ArrowLeft: move((frame, from) => (frame.depth === from.depth && frame !== from ?
                1 / (from.left - frame.left) : 0)),
            ArrowRight: move((frame, from) => (frame.depth === from.depth && frame !== from ?
                1 / (frame.left - from.left) : 0)),
            Enter: zoom,
            " ": zoom,
        });
        this.box.addEventListener("focusin", (event) => {
            const frame = this.frames.get(event.target);
            if (!frame) return;
            this.setCursor(frame);
            frame.element.setAttribute("aria-label", this.describe(frame.node));
            if (!frame.element.matches(":focus-visible")) return;
            const {left, bottom} = frame.element.getBoundingClientRect();
            showTooltip({clientX: left, clientY: bottom + FRAME_HEIGHT / 2}, this.describe(frame.node));
        });
        this.box.addEventListener("focusout", hideTooltip);
    }

    /** @param {Frame} frame */
    setCursor(frame) {
        if (this.cursor) this.cursor.element.tabIndex = -1;
        this.cursor = frame;
        frame.element.tabIndex = 0;
    }

    /** @param {Frame} frame */
    focus(frame) {
        frame.element.scrollIntoView({block: "nearest"});
        frame.element.focus();
    }

    /**
     * Zooms to the next match of the search, in another view if this has none. False if no view has one.
     * @param {number} direction
     */
    goToMatch(direction) {
        const {profile, page: {choice}} = this;
        const names = profile.matchingNames(choice.search);
        const matchesIn = (/** @type {View} */ view) =>
            this.graph.matches(choice.search, profile.weights({...choice, view}));
        const view = matchesIn(choice.view).length > 0 ? choice.view : profile.otherViewsWith(names, choice).pop();
        if (!view) return false;
        const matches = matchesIn(view);
        const place = matches.indexOf(choice.zoom);
        const next = (place < 0 && direction < 0 ? -1 : place + direction) + matches.length;
        this.page.choose({view, ...this.zoomTo(matches[next % matches.length])}, "match");
        byId("flame-section").scrollIntoView({block: "nearest"});
        return true;
    }

    /**
     * The share of the graph that the search matches, and which of the matches is zoomed to. Empty if there is none.
     * @param {Choice} choice
     */
    describeMatches(choice) {
        const {profile} = this;
        const weights = profile.weights(choice);
        const matches = this.graph.matches(choice.search, weights);
        if (matches.length === 0) return "";
        const matched = profile.outermost(profile.matchingNames(choice.search), weights.totals)
            .reduce((sum, node) => sum + weights.totals[node], 0);
        const share = formatShare(matched / weights.totals[0]);
        return `${share} of all, ${placeAmong(matches.indexOf(choice.zoom), matches.length, "frame")}`;
    }

    /** @param {Choice} choice */
    draw(choice) {
        if (!this.changed(this.profile.weights(choice), choice.zoom, choice.search, document.body.clientWidth)) return;
        const {profile} = this;
        const {totals} = profile.weights(choice);
        const [[total], zoom] = [totals, profile.zoomIn(choice)];
        this.matches = profile.matchingNames(choice.search);
        const what = choice.view === "blame" ? "of waiting caused by" : `${profile.event(choice)} on`.trim();
        byId("selection").textContent = `${profile.format(total, choice)} ${what} ${profile.describe(choice)}` +
            (zoom > 0 ? `. The zoomed frame has ${this.size(zoom)}.` : "");
        byId("options").textContent = this.command(choice);
        const hadFocus = byId("flame-section").contains(document.activeElement) &&
            !document.activeElement?.closest(".choice");
        byId("elsewhere").replaceChildren(...this.signposts(choice, zoom));
        this.frames.clear();
        if (total > 0) {
            this.drawFrames(zoom);
            if (hadFocus) this.cursor?.element.focus({preventScroll: true});
        } else {
            this.box.replaceChildren("This view has no samples in what is chosen.");
            this.box.style.height = "";
        }
    }

    /**
     * The command line that gives the same stacks.
     * @param {Choice} choice
     */
    command(choice) {
        const {profile} = this;
        const {isAll, ranks} = profile.ranksOf(choice.ranks);
        const words = ["mpisample-collapse", choice.view === "blame" ? "--blame --view user" : `--view ${choice.view}`];
        if (profile.counter(choice)) words.push("--metric", choice.measure);
        else if (choice.view !== "blame" && !profile.data.event) words.push("--time", choice.measure);
        if (!isAll) words.push("--ranks", rankList(ranks));
        if (choice.from > 0) words.push("--from", formatMoment(profile.edge(choice.from)));
        if (choice.to < profile.data.cells.columns) words.push("--to", formatMoment(profile.edge(choice.to)));
        return words.join(" ");
    }

    /**
     * Says where to find what the reader has asked for and this view lacks.
     * @param {Choice} choice
     * @param {number} zoom the node that is shown for the chosen one
     */
    signposts(choice, zoom) {
        const {profile} = this;
        const {names, nodes} = profile.data;
        const {totals} = profile.weights(choice);
        const here = `The ${VIEW_NAMES[choice.view]} view`;
        /** @type {HTMLElement[]} */
        const notes = [];
        const add = (/** @type {string} */ text, /** @type {View[]} */ views) => {
            const note = element("p", text);
            note.append(...views.map((view) =>
                button(`Show in the ${VIEW_NAMES[view]} view`, () => this.page.choose({view}))));
            notes.push(note);
        };
        const lacks = (/** @type {string} */ what, /** @type {boolean[]} */ wanted) => {
            const views = profile.otherViewsWith(wanted, choice);
            add(views.length ? `${here} hides ${what}.` : `What is chosen has no samples of ${what}.`, views);
        };
        const name = profile.name(choice.zoom);
        if (profile.name(zoom) !== name) {
            const wanted = names.map((_, number) => number === nodes.name[choice.zoom]);
            if (profile.outermost(wanted, totals).length === 0) lacks(name, wanted);
            else add(`What is chosen has no samples of ${name} under these callers.`, []);
        } else if (zoom > 0 && choice.view === "user" && profile.children[zoom].every((child) => totals[child] === 0) &&
            profile.leaves("user").some((leaf, stack) => leaf === zoom && profile.leaves("mpi")[stack] !== 0)) {
            add(`${here} hides what runs inside ${name}.`, ["mpi", "expert"]);
        }
        if (this.matches.includes(true) && profile.outermost(this.matches, totals).length === 0) {
            lacks(`"${choice.search}"`, this.matches);
        }
        return notes;
    }

    /** @param {number} zoom */
    drawFrames(zoom) {
        const {totals} = this.profile.weights(this.page.choice);
        const whole = this.box.clientWidth;
        const callers = [];
        for (let node = zoom; node > 0;) {
            node = this.profile.data.nodes.parent[node];
            callers.unshift(node);
        }
        // The root and the nearest callers are enough to zoom out again.
        callers.splice(1, callers.length - 1 - SHOWN_CALLERS);
        callers.forEach((node, depth) => this.addFrame(node, depth, 0, whole, whole).element.classList.add("caller"));

        const scale = whole / totals[zoom];
        const pending = [{node: zoom, depth: callers.length, left: 0}];
        let deepest = 0;
        for (let next = pending.pop(); next; next = pending.pop()) {
            const frame = this.addFrame(next.node, next.depth, next.left, totals[next.node] * scale, whole);
            if (next.node === zoom) this.setCursor(frame);
            deepest = Math.max(deepest, next.depth);
            let left = next.left;
            for (const node of this.profile.children[next.node]) {
                if (totals[node] * scale >= NARROWEST_FRAME) pending.push({node, depth: next.depth + 1, left});
                left += totals[node] * scale;
            }
        }
        const elements = document.createDocumentFragment();
        for (const frame of this.frames.values()) elements.append(frame.element);
        this.box.replaceChildren(elements);
        this.box.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
        byId("flame-window").scrollTop = 0;
    }

    /**
     * @param {number} node
     * @param {number} depth
     * @param {number} left
     * @param {number} width
     * @param {number} whole The graph's width, which a scroll bar may yet change.
     */
    addFrame(node, depth, left, width, whole) {
        const label = width >= NARROWEST_LABEL ? this.profile.name(node) : "";
        const made = element("div", label, this.matches[this.profile.data.nodes.name[node]] ? "frame match" : "frame");
        made.tabIndex = -1;
        made.setAttribute("role", "button");
        made.style.cssText = `left:${100 * left / whole}%;width:${100 * width / whole}%;` +
            `top:${depth * FRAME_HEIGHT}px;background:${this.colour(node)}`;
        const frame = {node, depth, left, width, element: made};
        this.frames.set(made, frame);
        return frame;
    }

    /**
     * The program's own frames have the colour of computing; the others that of their commonest state.
     * @param {number} node
     */
    colour(node) {
        const {nodes, states} = this.profile.data;
        if (node === 0) return cssColour(STATE_COLOURS.blocked, 0.4);
        const weights = this.profile.weights(this.page.choice).byState.map((ofState) => ofState[node]);
        const key = nodes.by_state[node] ? states[weights.indexOf(Math.max(...weights))].key : "compute";
        return cssColour(STATE_COLOURS[key], 0.05 + 0.35 * nameHash(this.profile.name(node)));
    }

    /** @param {number} node */
    size(node) {
        const {profile, page: {choice}} = this;
        const {totals} = profile.weights(choice);
        const amount = `${profile.format(totals[node], choice)} ${profile.event(choice)}`.trim();
        return `${amount}, ${formatShare(totals[node] / totals[0])} of all`;
    }

    /** @param {number} node */
    describe(node) {
        const {profile} = this;
        const {totals, byState} = profile.weights(this.page.choice);
        const states = profile.data.states.flatMap(({label}, state) =>
            (byState[state][node] > 0 ? [`${label} ${formatShare(byState[state][node] / totals[node])}`] : []));
        return `${profile.name(node)}\n${this.size(node)}\n${states.join(", ")}`;
    }
}
