"use strict";
/* exported TraceTimeline */

const CALL_HEIGHT = 17;
const LANE_GAP = 5;
const CALL_INK = "#121926";
/** As in style.css. The canvas holds only the lanes in sight, since browsers refuse very high ones. */
const HIGHEST_TIMELINE = 520;

/** The traced calls of the chosen ranks. */
class TraceTimeline {
    /**
     * @param {Profile} profile
     * @param {Calls} calls
     * @param {Page} page
     */
    constructor(profile, calls, page) {
        this.profile = profile;
        this.calls = calls;
        this.page = page;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("trace"));
        this.scroller = byId("trace-window");
        /** @type {{lane: number, depth: number, calls: Call[], top: number}[]} Those of the chosen ranks. */
        this.rows = [];
        this.colours = new Map([...new Set(calls.all.map(({name}) => name))].map((name) => [name,
            cssColour(name.startsWith("MPI_") ? STATE_COLOURS.mpi_other : STATE_COLOURS.compute, nameHash(name) / 2)]));
        /** @type {Call | undefined} Where goToLongest() went last. It goes on from there if that is still chosen. */
        this.long = undefined;
        byId("trace-section").hidden = false;
        byId("trace-in").addEventListener("click", () => this.zoom(1 / 2));
        byId("trace-out").addEventListener("click", () => this.zoom(2));
        byId("trace-all").addEventListener("click", () => page.choose({window: null}));
        byId("trace-match").addEventListener("click", () => this.goToMatch(1));
        byId("trace-longest").addEventListener("click", () => this.goToLongest());
        this.scroller.addEventListener("scroll", () => this.paint(page.choice));
        this.followPointer();
        this.followKeys();
    }

    window() {
        const {window, from, to} = this.page.choice;
        return window || [this.profile.edge(from), this.profile.edge(to)];
    }

    /** @returns {Call | undefined} the chosen call, if its rank is shown */
    current() {
        const call = this.calls.all[this.page.choice.call];
        return call && this.rowOf(call) >= 0 ? call : undefined;
    }

    /** The chosen call, if it reaches into the window. */
    inSight() {
        const call = this.current();
        return call && Calls.overlaps(call, this.window()) ? call : undefined;
    }

    /** @param {Call} call */
    rowOf(call) {
        return this.rows.findIndex(({lane, depth}) => lane === call.lane && depth === call.depth);
    }

    /** @param {MouseEvent} event */
    timeAt(event) {
        const [from, to] = this.window();
        return from + (to - from) * event.offsetX / this.canvas.clientWidth;
    }

    /** @param {MouseEvent} event */
    callAt(event) {
        const [[from, to], time, y] = [this.window(), this.timeAt(event), event.offsetY + this.scroller.scrollTop];
        const call = Calls.nearest(this.rows.find(({top}) => top <= y && y < top + CALL_HEIGHT)?.calls ?? [], time);
        return call && Calls.distance(call, time) <= 2 * (to - from) / this.canvas.clientWidth ? call : undefined;
    }

    /**
     * @param {number} factor for the window's width
     * @param {number} [fixed] the time that stays where it is. Without it, the chosen call or the middle.
     */
    zoom(factor, fixed) {
        const [[from, to], call] = [this.window(), this.inSight()];
        const pivot = fixed ?? (call ? (Math.max(from, call.start) + Math.min(to, call.end)) / 2 : (from + to) / 2);
        const scale = Math.max(factor, NARROWEST_WINDOW_NS / (to - from));
        this.page.choose({window: this.calls.within(pivot + (from - pivot) * scale, pivot + (to - pivot) * scale)},
            "timeline zoom");
    }

    /** @param {number} share of the window's width */
    pan(share, [from, to] = this.window()) {
        const shift = share * (to - from);
        this.page.choose({window: this.calls.within(from + shift, to + shift)}, "timeline pan");
    }

    /**
     * Chooses a call, and brings it into sight.
     * @param {Call | undefined} call
     * @param {boolean} fills whether to zoom to it
     */
    goTo(call, fills = false) {
        if (!call) return;
        const [from, to] = this.window();
        const [middle, half] = [(call.start + call.end) / 2, fills ? 0.6 * (call.end - call.start) : (to - from) / 2];
        const moves = fills || !Calls.overlaps(call, [from, to]);
        this.page.choose({call: call.number, ...(moves && {window: this.calls.within(middle - half, middle + half)})},
            fills ? "" : "call");
        this.scrollToCall();
    }

    scrollToCall() {
        const call = this.current();
        if (!call) return;
        const {top} = this.rows[this.rowOf(call)];
        this.scroller.scrollTop = clamp(this.scroller.scrollTop, top + CALL_HEIGHT - this.scroller.clientHeight, top);
    }

    /** The calls of the chosen ranks and time. With a search, only its matches. */
    chosenCalls() {
        const {profile, page: {choice: {search, ranks, from, to}}} = this;
        // Calls can lie before the first column and after the last.
        const start = from > 0 ? profile.edge(from) : -Infinity;
        const end = to < profile.data.cells.columns ? profile.edge(to) : Infinity;
        return this.calls.inTimeOrder(search, profile.ranksOf(ranks).ranks, start, end);
    }

    matches() {
        return this.page.choice.search ? this.chosenCalls() : [];
    }

    /** Empty if there is none. */
    describeMatches() {
        const [matches, call] = [this.matches(), this.current()];
        return matches.length ? placeAmong(call ? matches.indexOf(call) : -1, matches.length, "traced call") : "";
    }

    /**
     * Zooms to the next match in order of time: from the chosen call if that is in sight, and else from the window's
     * edge.
     * @param {number} direction
     */
    goToMatch(direction) {
        const matches = direction > 0 ? this.matches() : [...this.matches()].reverse();
        const [[from, to], call] = [this.window(), this.inSight()];
        const [first, last] = call ? [call.start, call.end] : [from, to];
        const next = call && matches.includes(call) ? matches[matches.indexOf(call) + 1] :
            matches.find(({start, end}) => (direction > 0 ? end >= first : start <= last));
        this.jumpTo(next ?? matches[0]);
    }

    /** The place among the longest calls that goToLongest() has come to, or -1. */
    placeByLength() {
        const {long} = this;
        return long && long === this.current() ? this.calls.longestFirst(this.chosenCalls()).indexOf(long) : -1;
    }

    /** Zooms to the longest of the chosen calls, and then to the next longest. Folded calls count by their mean. */
    goToLongest() {
        const calls = this.calls.longestFirst(this.chosenCalls());
        this.long = calls[this.placeByLength() + 1] ?? calls[0];
        this.jumpTo(this.long);
    }

    /** @param {Call | undefined} call */
    jumpTo(call) {
        this.goTo(call, true);
        if (call) byId("trace-section").scrollIntoView({block: "nearest"});
    }

    followPointer() {
        const {canvas} = this;
        /** @type {{x: number, window: number[]} | null} */
        let pressed = null;
        let isDrag = false;
        canvas.addEventListener("pointerdown", (event) => {
            if (event.button !== 0) return;
            [pressed, isDrag] = [{x: event.clientX, window: this.window()}, false];
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener("pointermove", (event) => {
            if (pressed && (isDrag = isDrag || Math.abs(event.clientX - pressed.x) > 3)) {
                this.pan((pressed.x - event.clientX) / canvas.clientWidth, pressed.window);
            }
            const call = pressed ? undefined : this.callAt(event);
            if (call) showTooltip(event, this.calls.describe(call));
            else hideTooltip();
        });
        canvas.addEventListener("lostpointercapture", () => {
            pressed = null;
            this.page.address.endGesture();
        });
        canvas.addEventListener("pointerleave", hideTooltip);
        canvas.addEventListener("click", (event) => isDrag || this.goTo(this.callAt(event)));
        canvas.addEventListener("dblclick", (event) => this.goTo(this.callAt(event), true));
        // A pinch comes as the wheel with Ctrl. The plain wheel is left to scroll the page.
        canvas.addEventListener("wheel", (event) => {
            const [x, y] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode === 0 ? 1 : 30));
            if (event.ctrlKey || event.metaKey) this.zoom(2 ** (y / 120), this.timeAt(event));
            else if (Math.abs(x) > Math.abs(y)) this.pan(x / canvas.clientWidth);
            else return;
            event.preventDefault();
        }, {passive: false});
    }

    followKeys() {
        /** @param {(call: Call, row: number) => Call | undefined} next */
        const step = (next) => () => {
            const [[from], call] = [this.window(), this.current()];
            const calls = this.rows[call ? this.rowOf(call) : 0]?.calls ?? [];
            this.goTo(call && this.inSight() ? next(call, this.rowOf(call)) :
                calls[Calls.firstAfter(calls, from)] ?? Calls.nearest(calls, from));
        };
        const along = (/** @type {number} */ direction) => step((call, row) =>
            this.rows[row].calls[this.rows[row].calls.indexOf(call) + direction]);
        const across = (/** @type {number} */ direction) => step((call, row) => {
            const [from, to] = this.window();
            const middle = (Math.max(from, call.start) + Math.min(to, call.end)) / 2;
            return Calls.nearest(this.rows[row + direction]?.calls ?? [], middle);
        });
        onKeys(this.canvas, {
            ArrowLeft: along(-1),
            ArrowRight: along(1),
            ArrowUp: across(-1),
            ArrowDown: across(1),
            "Shift+ArrowLeft": () => this.pan(-1 / 4),
            "Shift+ArrowRight": () => this.pan(1 / 4),
            "+": () => this.zoom(1 / 2),
            "=": () => this.zoom(1 / 2),
            "-": () => this.zoom(2),
            Enter: () => this.goTo(this.current(), true),
            n: () => this.goToMatch(1),
            N: () => this.goToMatch(-1),
            l: () => this.goToLongest(),
        });
    }

    /** @param {Choice} choice */
    draw(choice) {
        const chosen = new Set(this.profile.ranksOf(choice.ranks).ranks);
        let height = 0;
        this.rows = this.calls.lanes.flatMap(({rank, rows}, lane) => {
            if (!chosen.has(rank)) return [];
            const top = height;
            height += rows.length * CALL_HEIGHT + LANE_GAP;
            return rows.map((calls, depth) => ({lane, depth, calls, top: top + depth * CALL_HEIGHT}));
        });
        byId("trace-height").style.height = `${height}px`;
        this.canvas.style.height = `${Math.min(height, HIGHEST_TIMELINE)}px`;
        this.paint(choice);

        const [[from, to], call] = [this.window(), this.current()];
        const entries = this.rows.reduce((sum, {calls}) => {
            const last = Calls.firstAfter(calls, to);
            return sum + last - Calls.firstAfter(calls, from) + Number(calls[last]?.start <= to);
        }, 0);
        byId("trace-range").textContent = `${entries.toLocaleString("en")} in ${formatDuration(to - from)}, ` +
            `from ${formatMoment(from)} s`;
        byId("trace-match").hidden = this.matches().length === 0;
        const place = this.placeByLength();
        const longest = place >= 0 ? "Next longest" : choice.search ? "Longest match" : "Longest call";
        byId("trace-longest").textContent = longest;
        byId("trace-longest").hidden = choice.search ? this.matches().length === 0 : this.rows.length === 0;
        byId("call").textContent = (call ? this.calls.describe(call) : "") +
            (place >= 0 ? `\nby length, ${placeAmong(place, this.chosenCalls().length, "call")}` : "");
        byId("trace-note").textContent = this.limits(choice);
        drawAxis(byId("trace-axis"), from, to, this.canvas.clientWidth);
    }

    /** @param {Choice} choice */
    limits(choice) {
        const {profile, calls} = this;
        const trace = /** @type {Trace} */ (profile.data.trace);
        const held = [...new Set(calls.lanes.map(({rank}) => rank))];
        const lacking = profile.ranksOf(choice.ranks).asked.filter((rank) => !held.includes(rank));
        const remedy = profile.commandFor(lacking.slice(0, held.length));
        const [from, to] = this.window();
        const first = this.rows.reduce((least, row) => Math.min(least, row.calls[0]?.start ?? least), Infinity);
        return [
            this.rows.length === 0 ? "The page has no calls of the chosen ranks." :
                first - from > (to - from) / 50 && `No call is traced before ${(first / 1e9).toFixed(3)} s.`,
            trace.left_out > 0 && `The page lacks ${counted(trace.left_out, "call")}, the shortest and deepest; ` +
                "make one with --from and --to for them.",
            trace.has_losses && "The recording lacks some calls.",
            !trace.has_all_ranks && lacking.length > 0 &&
                `The page holds the calls of ${describeRanks(held)}; for others, run ${remedy}`,
        ].filter(Boolean).join(" ");
    }

    /** @param {Choice} choice */
    paint(choice) {
        const height = this.canvas.clientHeight;
        const offset = this.scroller.scrollTop;
        const context = fitCanvas(this.canvas, height);
        const [[from, to], width] = [this.window(), this.canvas.clientWidth];
        const xOf = (/** @type {number} */ time) => clamp((time - from) / (to - from) * width, -2, width + 2);
        const matches = this.calls.matching(choice.search);
        context.translate(0, -offset);
        context.font = "11px system-ui, sans-serif";
        const rows = this.rows.filter(({top}) => top + CALL_HEIGHT > offset && top < offset + height);
        for (const {calls, top} of rows) {
            const visible = calls.slice(Calls.firstAfter(calls, from), Calls.firstAfter(calls, to) + 1);
            this.paintRow(context, visible, top, xOf, false);
            this.paintRow(context, visible.filter((call) => matches.has(call)), top, xOf, true);
        }
        const call = this.current();
        if (call) {
            // One outline stands out against the bar, which is pale in both themes, and one against the page.
            context.strokeStyle = CALL_INK;
            const [left, top] = [xOf(call.start), this.rows[this.rowOf(call)].top];
            context.strokeRect(left, top + 0.5, xOf(call.end) - left, CALL_HEIGHT - 2);
            context.strokeStyle = themeColour("ink");
            context.strokeRect(left - 1, top - 0.5, xOf(call.end) - left + 2, CALL_HEIGHT);
        }
        const labelled = rows.filter(({depth}, index) => depth === 0 || index === 0);
        byId("trace-labels").replaceChildren(...labelled.map((row) => {
            const {rank, thread} = this.calls.lanes[row.lane];
            const label = element("span", `rank ${rank}, thread ${thread}`);
            label.style.top = `${row.top - offset + CALL_HEIGHT / 2}px`;
            return label;
        }));
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Call[]} calls
     * @param {number} top
     * @param {(time: number) => number} xOf
     * @param {boolean} areMatches
     */
    paintRow(context, calls, top, xOf, areMatches) {
        let painted = -Infinity;
        for (const {start, end, name, count} of calls) {
            const [left, right] = [xOf(start), xOf(end)];
            if (right <= painted) continue;
            const width = Math.max(areMatches ? 1.5 : 0.5, right - left - 0.5);
            painted = left + width;
            context.fillStyle = areMatches ? MATCH_COLOUR : this.colours.get(name) ?? "";
            context.fillRect(left, top, width, CALL_HEIGHT - 1);
            if (width < 30) continue;
            const [label, room] = [count > 1 ? `${name} ×${count}` : name, Math.floor((width - 8) / 6.5)];
            context.fillStyle = areMatches ? "#fff" : CALL_INK;
            const text = label.length > room ? `${label.slice(0, room - 1)}…` : label;
            context.fillText(text, left + 5, top + 12, width - 8);
        }
    }
}
