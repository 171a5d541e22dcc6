"use strict";
/* exported RankPicture */

/** Rows that are lower than this show their commonest state, paler the less it leads. Higher ones stack them all. */
const LOWEST_STACKED_ROW = 9;
const RANK_LABEL_HEIGHT = 14;

/**
 * Pales what lies outside the chosen time, and leaves the context ready to pale more.
 * @param {CanvasRenderingContext2D} context
 * @param {Profile} profile
 * @param {Choice} choice
 */
function veilOtherTimes(context, profile, choice) {
    const {clientWidth: width, clientHeight: height} = context.canvas;
    const [left, right] = [choice.from, choice.to].map((end) => end / profile.data.cells.columns * width);
    context.fillStyle = `${themeColour("card")}b8`;
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, width - right, height);
    return [left, right];
}

/** The ranks-by-time picture, on which a time range and ranks are chosen. */
class RankPicture {
    /**
     * @param {Profile} profile
     * @param {Page} page
     */
    constructor(profile, page) {
        this.profile = profile;
        this.page = page;
        this.picture = profile.data.picture;
        this.shares = Uint8Array.from(new NumberReader(this.picture.shares).rest());
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("picture"));
        const {rows, ranks} = this.picture;
        const usual = clamp(Math.floor((rows.length > 64 ? 400 : rows.length > 4 ? 230 : 88) / rows.length), 2, 44);
        this.height = 0;
        this.rows = rows.map((row) => {
            const height = row.named ? Math.max(usual, RANK_LABEL_HEIGHT) : usual;
            this.height += height;
            return {...row, height, top: this.height - height, ranks: ranks.slice(row.first, row.end)};
        });
        this.image = this.paint();
        this.labels = this.addLabels();
        byId("blank").textContent = this.describeBlank();
        onArrows(byId("rank-labels"));
        this.followPointer();
        this.followKeys();
    }

    /**
     * The share of each state in one point.
     * @param {number} row
     * @param {number} column
     */
    sharesAt(row, column) {
        const count = this.profile.data.states.length;
        const start = (row * this.picture.columns + column) * count;
        const shares = [];
        for (let state = 0; state < count; state++) shares.push(this.shares[start + state] / 100);
        return shares;
    }

    /** Speaks of the longest time in which no rank has a sample, if that is long enough to be noticed. */
    describeBlank() {
        const {columns, from_ns: from, to_ns: to, end_ns: end} = this.picture;
        const edge = (/** @type {number} */ column) => from + (to - from) * column / columns;
        let longest = {first: 0, length: 0};
        for (let column = 0, length = 0; edge(column + 1) <= end; column++) {
            length = this.rows.some((_, row) => this.sharesAt(row, column).some(Boolean)) ? 0 : length + 1;
            if (length > longest.length) longest = {first: column + 1 - length, length};
        }
        // Events other than time come when they come.
        if (longest.length < columns / 100 || this.profile.data.event) return "";
        const [first, last] = [longest.first, longest.first + longest.length].map((at) => formatMoment(edge(at)));
        const patching = this.profile.data.trace?.has_patches ?
            ", and the program's wait while its functions are patched for tracing" : "";
        return `No rank has samples from ${first} s to ${last} s. Samples leave out pauses${patching}.`;
    }

    /** One pixel for each column, which draw() stretches. What no state covers is transparent. */
    paint() {
        const image = document.createElement("canvas");
        image.width = this.picture.columns;
        image.height = this.height;
        const context = /** @type {CanvasRenderingContext2D} */ (image.getContext("2d"));
        const pixels = context.createImageData(image.width, image.height);
        const colours = this.profile.data.states.map(({key}) => STATE_COLOURS[key]);
        this.rows.forEach(({top, height}, row) => {
            const stacked = height >= LOWEST_STACKED_ROW;
            const filled = stacked ? height - 2 : height;
            for (let column = 0; column < image.width; column++) {
                const shares = this.sharesAt(row, column);
                const most = Math.max(...shares);
                const commonest = [...colours[shares.indexOf(most)], 255 * most];
                for (let y = 0; y < filled; y++) {
                    const low = 1 - (y + 1) / filled;
                    pixels.data.set(stacked ? RankPicture.blend(colours, shares, low, low + 1 / filled) : commonest,
                        4 * ((top + y + Number(stacked)) * image.width + column));
                }
            }
        });
        context.putImageData(pixels, 0, 0);
        return image;
    }

    /**
     * The mean colour between two heights of a stack of shares.
     * @param {number[][]} colours
     * @param {number[]} shares
     * @param {number} low
     * @param {number} high
     */
    static blend(colours, shares, low, high) {
        const rgb = [0, 0, 0];
        let [bottom, covered] = [0, 0];
        shares.forEach((share, state) => {
            const part = Math.max(0, Math.min(high, bottom + share) - Math.max(low, bottom)) / (high - low);
            for (let channel = 0; channel < 3; channel++) rgb[channel] += part * colours[state][channel];
            bottom += share;
            covered += part;
        });
        return [...rgb.map((sum) => sum / (covered || 1)), 255 * covered];
    }

    /** Those of the rows that the text names, and as many others as fit. */
    addLabels() {
        const middle = (/** @type {{top: number, height: number}} */ row) => row.top + row.height / 2;
        const labelled = this.rows.filter((row) => row.named);
        for (const row of this.rows) {
            const gap = (row.height >= RANK_LABEL_HEIGHT ? 1 : 1.6) * RANK_LABEL_HEIGHT;
            if (labelled.every((other) => Math.abs(middle(other) - middle(row)) >= gap)) labelled.push(row);
        }
        return labelled.sort((a, b) => a.top - b.top).map((row) => {
            const list = rankList(row.ranks);
            const toggle = () => this.page.choose({ranks: this.page.choice.ranks === list ? "" : list});
            const label = button(describeRanks(row.ranks), toggle, row.late ? "late" : "");
            label.title = describeRanks(row.ranks);
            label.style.top = `${middle(row)}px`;
            byId("rank-labels").append(label);
            return {label, list};
        });
    }

    followPointer() {
        const {canvas} = this;
        const {columns} = this.profile.data.cells;
        /** @type {PointerEvent | null} */
        let pressed = null;
        let isDrag = false;
        canvas.addEventListener("pointerdown", (event) => {
            if (event.button !== 0) return;
            [pressed, isDrag] = [event, false];
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener("pointermove", (event) => {
            showTooltip(event, this.describe(event));
            if (!pressed || !(isDrag = isDrag || Math.abs(event.clientX - pressed.clientX) > 3)) return;
            const ends = [this.columnAt(pressed, columns), this.columnAt(event, columns)];
            this.page.choose({from: Math.min(...ends), to: Math.max(...ends) + 1, window: null}, "drag");
        });
        canvas.addEventListener("lostpointercapture", () => {
            pressed = null;
            this.page.address.endGesture();
        });
        canvas.addEventListener("pointerleave", hideTooltip);
    }

    followKeys() {
        const {columns} = this.profile.data.cells;
        const change = (/** @type {number} */ factor, /** @type {number} */ direction) => () => {
            const {from, to} = this.page.choice;
            const width = clamp(Math.round((to - from) * factor), 1, columns);
            const start = clamp(Math.floor((from + to - width) / 2) + direction * Math.ceil(width / 4), 0,
                columns - width);
            this.page.choose({from: start, to: start + width, window: null}, "range keys");
        };
        onKeys(this.canvas, {"+": change(0.5, 0), "=": change(0.5, 0), "-": change(2, 0), ArrowLeft: change(1, -1),
            ArrowRight: change(1, 1)});
    }

    /**
     * @param {MouseEvent} event
     * @param {number} columns
     */
    columnAt(event, columns) {
        const box = this.canvas.getBoundingClientRect();
        return clamp(Math.floor((event.clientX - box.left) / box.width * columns), 0, columns - 1);
    }

    /** @param {MouseEvent} event */
    describe(event) {
        const {columns, from_ns: from, to_ns: to} = this.picture;
        const y = clamp(event.offsetY, 0, this.height - 1);
        const row = this.rows.findIndex(({top, height}) => y < top + height);
        const column = this.columnAt(event, columns);
        const states = this.sharesAt(row, column).flatMap((share, state) =>
            (share > 0 ? [`${this.profile.data.states[state].label} ${Math.round(100 * share)}%`] : []));
        const moment = formatMoment(from + (to - from) * column / columns);
        return [`${describeRanks(this.rows[row].ranks)} at ${moment} s`, ...(states.length ? states : ["no samples"])]
            .join("\n");
    }

    /** @param {Choice} choice */
    draw(choice) {
        const context = fitCanvas(this.canvas, this.height);
        const width = this.canvas.clientWidth;
        context.imageSmoothingEnabled = false;
        context.drawImage(this.image, 0, 0, width, this.height);

        const [left, right] = veilOtherTimes(context, this.profile, choice);
        const {groups} = this.profile.ranksOf(choice.ranks);
        this.profile.groups.forEach(({fromRow, toRow}, group) => {
            const [{top}, last] = [this.rows[fromRow], this.rows[toRow - 1]];
            if (!groups[group]) context.fillRect(left, top, right - left, last.top + last.height - top);
        });
        context.strokeStyle = themeColour("ink");
        if (this.profile.hasRange(choice)) context.strokeRect(left, 0.5, right - left, this.height - 1);
        const pressed = this.labels.findIndex(({list}) => list === choice.ranks);
        this.labels.forEach(({label}, index) => {
            label.setAttribute("aria-pressed", String(index === pressed));
            label.tabIndex = index === Math.max(0, pressed) ? 0 : -1;
        });
        drawAxis(byId("axis"), this.picture.from_ns, this.picture.to_ns, width);
    }
}
