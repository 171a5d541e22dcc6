"use strict";
/* exported STATE_COLOURS, byId, element, cssColour, formatSeconds, formatShare, showTooltip, hideTooltip, fitCanvas,
   drawAxis, nameHash */

/** @type {Record<string, number[]>} */
const STATE_COLOURS = {
    compute: [84, 190, 168],
    mpi_wait: [244, 122, 96],
    mpi_transfer: [96, 156, 240],
    mpi_reduce: [176, 136, 232],
    mpi_other: [243, 196, 92],
    openmp_wait: [232, 140, 188],
    io: [168, 124, 84],
    blocked: [160, 172, 192],
    unknown: [214, 208, 200],
};

/** @param {string} id */
function byId(id) {
    const found = document.getElementById(id);
    if (!found) throw new Error(`the page has no #${id}`);
    return found;
}

/**
 * Names reach the page only through here, as text.
 * @param {string} tag
 */
function element(tag, text = "", className = "") {
    const made = document.createElement(tag);
    made.textContent = text;
    made.className = className;
    return made;
}

/**
 * @param {number[]} rgb
 * @param {number} paleness from 0, the colour itself, to 1, white
 */
function cssColour(rgb, paleness = 0) {
    return `rgb(${rgb.map((part) => Math.round(part + (255 - part) * paleness)).join(",")})`;
}

/**
 * A number from 0 to 1 that gives a name the same shade everywhere.
 * @param {string} name
 */
function nameHash(name) {
    let hash = 7;
    for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 1009;
    return hash / 1009;
}

/** @param {number} seconds */
function formatSeconds(seconds) {
    if (seconds === 0 || seconds >= 0.1) return `${seconds.toFixed(seconds < 100 ? 2 : 0)} s`;
    return seconds >= 1e-4 ? `${(seconds * 1e3).toFixed(1)} ms` : `${(seconds * 1e6).toFixed(1)} µs`;
}

/** @param {number} share */
function formatShare(share) {
    return `${(100 * share).toFixed(1)}%`;
}

/**
 * @param {MouseEvent} event
 * @param {string} text
 */
function showTooltip(event, text) {
    const tooltip = byId("tooltip");
    tooltip.textContent = text;
    tooltip.hidden = false;
    tooltip.style.left = "0";
    const left = Math.min(event.clientX + 14, window.innerWidth - tooltip.offsetWidth - 20);
    const below = event.clientY + 18;
    const top = below + tooltip.offsetHeight < window.innerHeight ? below : event.clientY - tooltip.offsetHeight - 8;
    tooltip.style.left = `${Math.max(0, left)}px`;
    tooltip.style.top = `${top}px`;
}

function hideTooltip() {
    byId("tooltip").hidden = true;
}

/**
 * Clears a canvas and sizes it for the screen. Drawing is then in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function fitCanvas(canvas, height) {
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(canvas.clientWidth * window.devicePixelRatio);
    canvas.height = Math.round(height * window.devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(window.devicePixelRatio, window.devicePixelRatio);
    return context;
}

/**
 * @param {HTMLElement} axis
 * @param {number} from seconds
 * @param {number} to
 */
function drawAxis(axis, from, to) {
    const rough = (to - from) / Math.max(2, axis.clientWidth / 90);
    const power = Math.floor(Math.log10(rough));
    const step = ([1, 2, 5].find((factor) => factor * 10 ** power >= rough) || 10) * 10 ** power;
    axis.replaceChildren();
    for (let tick = Math.ceil(from / step); tick * step < to - step / 3; tick++) {
        const label = element("span", `${Number((tick * step).toPrecision(10))} s`);
        label.style.left = `${100 * (tick * step - from) / (to - from)}%`;
        axis.append(label);
    }
}
