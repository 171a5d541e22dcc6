"use strict";
/* exported RankPicture */

/** Rows that are lower than this show their commonest state, paler the less it leads. Higher ones stack them all. */
const LOWEST_STACKED_ROW = 9;
const RANK_LABEL_HEIGHT = 14;

/** The ranks-by-time picture, on which a time range and ranks are chosen. */
class RankPicture {
    /**
     * @param {Profile} profile
     * @param {(change: Partial<Choice>) => void} choose
     * @param {(list: string) => void} chooseRanks
     */
    constructor(profile, choose, chooseRanks) {
        this.profile = profile;
        this.picture = profile.data.picture;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("picture"));
        const rows = this.picture.rows.length;
        this.rowHeight = Math.max(1, Math.min(48, Math.floor((rows > 64 ? 400 : 200) / rows)));
        this.height = this.rowHeight * rows;
        this.image = this.paint();
        this.addLabels(chooseRanks);
        this.followPointer(choose);
    }

    /** One pixel for each column, which draw() stretches. */
    paint() {
        const image = document.createElement("canvas");
        image.width = this.picture.columns;
        image.height = this.height;
        const context = /** @type {CanvasRenderingContext2D} */ (image.getContext("2d"));
        const pixels = context.createImageData(image.width, image.height);
        const colours = this.profile.data.states.map(({key}) => STATE_COLOURS[key]);
        const stacked = this.rowHeight >= LOWEST_STACKED_ROW;
        const filled = stacked ? this.rowHeight - 2 : this.rowHeight;
        this.picture.rows.forEach((_, row) => {
            for (let column = 0; column < image.width; column++) {
                const shares = this.profile.sharesAt(row, column);
                const most = shares.indexOf(Math.max(...shares));
                for (let y = 0; y < filled; y++) {
                    const rgba = stacked ? RankPicture.blend(colours, shares, 1 - (y + 1) / filled, 1 - y / filled)
                        : RankPicture.blend(colours, shares.map((share, state) => (state === most ? share : 0)), 0, 1);
                    const pixel = (row * this.rowHeight + y) * image.width + column;
                    pixels.data.set(rgba, 4 * pixel);
                }
            }
        });
        context.putImageData(pixels, 0, 0);
        return image;
    }

    /**
     * The mean colour between two heights of a stack of shares, on white.
     * @param {number[][]} colours
     * @param {number[]} shares
     * @param {number} low
     * @param {number} high
     */
    static blend(colours, shares, low, high) {
        const rgba = [255, 255, 255, 255];
        let bottom = 0;
        shares.forEach((share, state) => {
            const part = Math.max(0, Math.min(high, bottom + share) - Math.max(low, bottom)) / (high - low);
            for (let channel = 0; channel < 3; channel++) rgba[channel] -= part * (255 - colours[state][channel]);
            bottom += share;
        });
        return rgba;
    }

    /**
     * As many labels as fit, those of late ranks first.
     * @param {(list: string) => void} chooseRanks
     */
    addLabels(chooseRanks) {
        const rows = this.picture.rows.map((row, index) => ({...row, middle: (index + 0.5) * this.rowHeight}));
        const gap = this.rowHeight >= RANK_LABEL_HEIGHT ? RANK_LABEL_HEIGHT : 1.6 * RANK_LABEL_HEIGHT;
        /** @type {number[]} */
        const taken = [];
        for (const {first, late, middle} of [...rows.filter((row) => row.late), ...rows]) {
            if (taken.some((other) => Math.abs(other - middle) < gap)) continue;
            taken.push(middle);
            const label = element("button", `rank ${first}`, late ? "late" : "");
            label.style.top = `${middle}px`;
            label.addEventListener("click", () => chooseRanks(String(first)));
            byId("rank-labels").append(label);
        }
    }

    /** @param {(change: Partial<Choice>) => void} choose */
    followPointer(choose) {
        const {canvas} = this;
        const {columns} = this.profile.data.cells;
        /** @type {PointerEvent | null} */
        let pressed = null;
        const hasMoved = (/** @type {PointerEvent} */ event, /** @type {PointerEvent} */ start) =>
            Math.abs(event.clientX - start.clientX) > 2;
        canvas.addEventListener("pointerdown", (event) => {
            pressed = event;
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener("pointermove", (event) => {
            showTooltip(event, this.describe(event));
            if (!pressed || !hasMoved(event, pressed)) return;
            const ends = [this.columnAt(pressed, columns), this.columnAt(event, columns)];
            choose({from: Math.min(...ends), to: Math.max(...ends) + 1});
        });
        canvas.addEventListener("pointerup", (event) => {
            if (pressed && !hasMoved(event, pressed)) choose({from: 0, to: columns});
        });
        canvas.addEventListener("lostpointercapture", () => (pressed = null));
        canvas.addEventListener("pointerleave", hideTooltip);
    }

    /**
     * @param {MouseEvent} event
     * @param {number} columns
     */
    columnAt(event, columns) {
        const box = this.canvas.getBoundingClientRect();
        return Math.max(0, Math.min(columns - 1, Math.floor((event.clientX - box.left) / box.width * columns)));
    }

    /** @param {MouseEvent} event */
    describe(event) {
        const {rows, columns} = this.picture;
        const row = Math.max(0, Math.min(rows.length - 1, Math.floor(event.offsetY / this.rowHeight)));
        const column = this.columnAt(event, columns);
        const {first, last} = rows[row];
        const who = first === last ? `rank ${first}` : `ranks ${first}-${last}`;
        const states = this.profile.sharesAt(row, column).flatMap((share, state) =>
            (share > 0 ? [`${this.profile.data.states[state].label} ${Math.round(100 * share)}%`] : []));
        return [`${who} at ${formatSeconds(this.profile.timeAt(column / columns))}`, ...states].join("\n");
    }

    /** @param {Choice} choice */
    draw(choice) {
        const context = fitCanvas(this.canvas, this.height);
        const width = this.canvas.clientWidth;
        context.imageSmoothingEnabled = false;
        context.drawImage(this.image, 0, 0, width, this.height);

        const [left, right] = [choice.from, choice.to].map((end) => end / this.profile.data.cells.columns * width);
        context.fillStyle = "rgba(255, 255, 255, 0.72)";
        context.fillRect(0, 0, left, this.height);
        context.fillRect(right, 0, width - right, this.height);
        this.profile.groups.forEach(({fromRow, toRow}, group) => {
            if (choice.groups[group]) return;
            context.fillRect(left, fromRow * this.rowHeight, right - left, (toRow - fromRow) * this.rowHeight);
        });
        if (right - left < width) context.strokeRect(left, 0.5, right - left, this.height - 1);
        drawAxis(byId("axis"), this.picture.from_s, this.picture.to_s);
    }
}
