"use strict";
/* exported metricStrips */

const STRIP_HEIGHT = 30;
/** In bytes a second. A trickle must not look like a flood. */
const LOWEST_FULL_RATE = 2 ** 20;

/** Memory or a rate of I/O, for the chosen ranks, under the picture. */
class MetricStrip {
    /**
     * @param {Profile} profile
     * @param {string} title
     * @param {Numbers} text
     * @param {boolean} isRate A rate is summed over the ranks. Memory is that of the largest.
     */
    constructor(profile, title, text, isRate) {
        const {picture, metrics: {columns}} = profile.data;
        this.profile = profile;
        this.title = title;
        this.isRate = isRate;
        this.cells = new NumberReader(text).rest();
        this.columnNs = (picture.to_ns - picture.from_ns) / columns;
        this.values = /** @type {number[]} */ ([]);
        this.label = element("div", "", "metric");
        this.canvas = document.createElement("canvas");
        this.canvas.setAttribute("role", "img");
        this.canvas.setAttribute("aria-label", `${title} over time`);
        byId("metrics").append(this.label, this.canvas);
        this.canvas.addEventListener("mouseleave", hideTooltip);
        this.canvas.addEventListener("mousemove", (event) => {
            const column = clamp(Math.floor(event.offsetX / this.canvas.clientWidth * columns), 0, columns - 1);
            const whose = isRate ? "by the chosen ranks together" : "in the largest of the chosen ranks";
            const moment = formatMoment(picture.from_ns + column * this.columnNs);
            showTooltip(event, `${title} at ${moment} s\n${this.format(this.values[column])} ${whose}`);
        });
    }

    /** @param {number} bytes in one column */
    format(bytes) {
        return this.isRate ? `${formatBytes(bytes * 1e9 / this.columnNs)}/s` : formatBytes(bytes);
    }

    /** @param {Choice} choice */
    draw(choice) {
        const {columns} = this.profile.data.metrics;
        const {groups} = this.profile.ranksOf(choice.ranks);
        const values = this.values = new Array(columns).fill(0);
        this.cells.forEach((bytes, cell) => {
            if (!groups[Math.floor(cell / columns)]) return;
            const column = cell % columns;
            values[column] = this.isRate ? values[column] + bytes : Math.max(values[column], bytes);
        });
        const finer = columns / this.profile.data.cells.columns;
        const peak = Math.max(...values.slice(choice.from * finer, choice.to * finer));
        this.label.textContent = `${this.title}\nup to ${this.format(peak)}`;

        const context = fitCanvas(this.canvas, STRIP_HEIGHT);
        const least = this.isRate ? LOWEST_FULL_RATE * this.columnNs / 1e9 : 1;
        const [width, scale] = [this.canvas.clientWidth / columns, STRIP_HEIGHT / Math.max(least, ...values)];
        context.fillStyle = cssColour(this.isRate ? STATE_COLOURS.io : STATE_COLOURS.blocked);
        // One burst would else make steady I/O look like none.
        values.forEach((value, column) =>
            context.rect(column * width, STRIP_HEIGHT, width, value > 0 ? -Math.max(1, value * scale) : 0));
        context.fill();
        veilOtherTimes(context, this.profile, choice);
    }
}

/** @param {Profile} profile */
function metricStrips(profile) {
    const {resident, read, written} = profile.data.metrics;
    return Object.entries({"memory of a rank": resident, read, written}).flatMap(([title, text], index) =>
        (text ? [new MetricStrip(profile, title, text, index > 0)] : []));
}
