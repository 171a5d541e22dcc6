"use strict";
/* exported TraceTimeline */

const CALL_HEIGHT = 17;
const LANE_GAP = 5;
/** Browsers refuse very high canvases. */
const HIGHEST_TIMELINE = 6000;

/** The traced calls of the chosen ranks in the chosen time range. */
class TraceTimeline {
    /**
     * @param {Profile} profile
     * @param {Trace} trace
     */
    constructor(profile, trace) {
        this.profile = profile;
        this.note = trace.note;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("trace"));
        this.lanes = trace.lanes.map((lane) => TraceTimeline.unpack(lane, trace.texts));
        /** @type {{left: number, right: number, top: number, text: () => string}[]} */
        this.drawn = [];
        byId("trace-section").hidden = false;
        this.canvas.addEventListener("mouseleave", hideTooltip);
        this.canvas.addEventListener("mousemove", (event) => {
            const {offsetX: x, offsetY: y} = event;
            const call = this.drawn.find(({left, right, top}) =>
                x >= left - 1 && x <= right + 1 && y >= top && y < top + CALL_HEIGHT);
            if (call) showTooltip(event, call.text());
            else hideTooltip();
        });
    }

    /**
     * @param {Lane} lane
     * @param {string[]} texts
     */
    static unpack(lane, texts) {
        const calls = [];
        for (let i = 0; i < lane.calls.length; i += 6) {
            const [start, duration, depth, name, detail, count] = lane.calls.slice(i, i + 6);
            calls.push({start, duration, depth, count, name: texts[name], detail: texts[detail]});
        }
        const levels = 1 + calls.reduce((deepest, call) => Math.max(deepest, call.depth), 0);
        return {label: lane.label, rank: lane.rank, calls, height: levels * CALL_HEIGHT + LANE_GAP};
    }

    /** @param {Choice} choice */
    draw(choice) {
        const chosen = this.lanes.filter(({rank}) =>
            this.profile.groups.some(({first, last}, group) => choice.groups[group] && first <= rank && rank <= last));
        let height = 0;
        const shown = chosen.map((lane) => ({...lane, top: (height += lane.height) - lane.height}))
            .filter(({top}) => top < HIGHEST_TIMELINE);
        const context = fitCanvas(this.canvas, Math.min(height, HIGHEST_TIMELINE));
        const [from, to] = this.profile.timeRange(choice);
        this.drawn = [];
        byId("trace-labels").replaceChildren(...shown.map((lane) => {
            this.drawLane(context, lane, from, to);
            const label = element("span", lane.label);
            label.style.top = `${lane.top + CALL_HEIGHT / 2}px`;
            return label;
        }));
        const count = this.drawn.length === 1 ? "1 entry" : `${this.drawn.length} entries`;
        const cut = height > HIGHEST_TIMELINE ? "Choose fewer ranks to see the rest." : "";
        byId("trace-note").textContent = `${count} in the chosen range. ${this.note} ${cut}`;
        drawAxis(byId("trace-axis"), from, to);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {ReturnType<typeof TraceTimeline.unpack> & {top: number}} lane
     * @param {number} from
     * @param {number} to
     */
    drawLane(context, lane, from, to) {
        const width = this.canvas.clientWidth;
        const xOf = (/** @type {number} */ time) => Math.max(0, Math.min(width, (time - from) / (to - from) * width));
        context.font = "11px system-ui, sans-serif";
        for (const {start, duration, depth, count, name, detail} of lane.calls) {
            if (start > to || start + duration < from) continue;
            const [left, right, top] = [xOf(start), xOf(start + duration), lane.top + depth * CALL_HEIGHT];
            const colour = name.startsWith("MPI_") ? STATE_COLOURS.mpi_other : STATE_COLOURS.compute;
            context.fillStyle = cssColour(colour, 0.5 * nameHash(name));
            context.fillRect(left, top, Math.max(0.5, right - left - 0.5), CALL_HEIGHT - 1);
            if (right - left > 30) {
                context.fillStyle = "#121926";
                context.fillText(name.slice(0, (right - left - 6) / 7), left + 3, top + 12);
            }
            const text = () => `${name}${count > 1 ? `, ${count} calls` : ""}\n` +
                `${formatSeconds(duration)}, from ${start.toFixed(6)} s\n${detail}`;
            this.drawn.push({left, right, top, text});
        }
    }
}
