"use strict";
/* exported STATE_COLOURS, MATCH_COLOUR, NumberReader, byId, element, button, themeColour, cssColour, nameHash,
   formatSeconds, formatDuration, formatMoment, formatShare, formatBytes, counted, placeAmong, showTooltip,
   hideTooltip, fitCanvas, drawAxis, onKeys, onArrows, goToPart, remembered, changeDetector */

/** @type {Record<string, number[]>} */
const STATE_COLOURS = {
    compute: [84, 190, 168],
    mpi_wait: [244, 122, 96],
    mpi_transfer: [96, 156, 240],
    mpi_reduce: [176, 136, 232],
    mpi_match: [200, 90, 150],
    mpi_other: [243, 196, 92],
    openmp_wait: [232, 140, 188],
    gpu_wait: [118, 185, 0],
    gpu_launch: [40, 130, 110],
    gpu_other: [190, 215, 150],
    io: [184, 140, 98],
    blocked: [160, 172, 192],
    unknown: [214, 208, 200],
};
const MATCH_COLOUR = "#b5179e";

/** Gives the numbers of a text one by one. */
class NumberReader {
    /** @param {Numbers} text */
    constructor(text) {
        this.bytes = atob(text);
        this.position = 0;
    }

    hasMore() {
        return this.position < this.bytes.length;
    }

    next() {
        let value = 0;
        for (let scale = 1; this.hasMore(); scale *= 128) {
            const byte = this.bytes.charCodeAt(this.position++);
            value += (byte & 127) * scale;
            if (byte < 128) break;
        }
        return value;
    }

    rest() {
        const numbers = [];
        while (this.hasMore()) numbers.push(this.next());
        return numbers;
    }
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
    return Math.max(low, Math.min(high, value));
}

/**
 * Keeps the last result, for as long as the arguments stay the same.
 * @template {unknown[]} A, R
 * @param {(...parts: A) => R} compute
 * @returns {(...parts: A) => R}
 */
function remembered(compute) {
    /** @type {{parts: A, result: R} | undefined} */
    let last;
    return (...parts) => {
        if (!last || last.parts.some((part, index) => part !== parts[index])) last = {parts, result: compute(...parts)};
        return last.result;
    };
}

/** Makes a function that says whether its arguments differ from those of its last call. */
function changeDetector() {
    /** @type {unknown[]} */
    let last = [];
    return (/** @type {unknown[]} */ ...parts) => {
        const differs = parts.some((part, index) => part !== last[index]);
        last = parts;
        return differs;
    };
}

/** @param {string} id */
function byId(id) {
    const found = document.getElementById(id);
    if (!found) throw new Error(`the page has no #${id}`);
    return found;
}

/**
 * Names reach the page only as text.
 * @param {string} tag
 */
function element(tag, text = "", className = "") {
    const made = document.createElement(tag);
    made.textContent = text;
    made.className = className;
    return made;
}

/**
 * @param {string} text
 * @param {() => void} act
 */
function button(text, act, className = "") {
    const made = element("button", text, className);
    made.addEventListener("click", act);
    return made;
}

/**
 * @param {HTMLElement} target
 * @param {Record<string, () => void>} actions by key. `Shift+` can stand before a key's name.
 * @param {(focused: EventTarget | null) => boolean} applies
 */
function onKeys(target, actions, applies = () => true) {
    target.addEventListener("keydown", (event) => {
        const action = (event.shiftKey && actions[`Shift+${event.key}`]) || actions[event.key];
        if (!action || event.ctrlKey || event.altKey || event.metaKey || event.isComposing) return;
        if (!applies(event.target)) return;
        event.preventDefault();
        action();
    });
}

/**
 * Lets the arrows go up and down a list of buttons, of which Tab then needs to reach only one.
 * @param {HTMLElement} list
 */
function onArrows(list) {
    const step = (/** @type {number} */ direction) => () => {
        const buttons = [...list.querySelectorAll("button")];
        buttons[buttons.findIndex((each) => each === document.activeElement) + direction]?.focus();
    };
    onKeys(list, {ArrowUp: step(-1), ArrowDown: step(1)});
}

/**
 * Scrolls to a section, and gives the keys to its chart or list, or else to itself.
 * @param {HTMLElement} part
 */
function goToPart(part) {
    const chart = part.querySelector("canvas[tabindex], .frame[tabindex='0'], td [tabindex='0']");
    part.tabIndex = -1;
    (chart instanceof HTMLElement ? chart : part).focus({preventScroll: true});
    part.scrollIntoView();
}

/** @param {string} name of a variable in style.css */
function themeColour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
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

/**
 * Sampled time, with the digits of the command line.
 * @param {number} seconds
 */
function formatSeconds(seconds) {
    if (seconds === 0) return "0";
    if (seconds >= 0.1) return `${seconds.toFixed(seconds < 1000 ? 3 : 0)} s`;
    return seconds >= 1e-3 ? `${(seconds * 1e3).toFixed(1)} ms` : `${(seconds * 1e6).toFixed(1)} µs`;
}

/**
 * Measured time, to three digits.
 * @param {number} ns
 */
function formatDuration(ns) {
    const rounded = Number(ns.toPrecision(3));
    if (rounded < 1000) return `${Math.round(rounded)} ns`;
    if (rounded >= 1e12) return `${Math.round(ns / 1e9)} s`;
    const unit = rounded < 1e6 ? 1 : rounded < 1e9 ? 2 : 3;
    return `${(rounded / 1000 ** unit).toPrecision(3)} ${["ns", "µs", "ms", "s"][unit]}`;
}

/**
 * Seconds on the run's clock, without a unit and with all digits that are not 0.
 * @param {number} ns
 */
function formatMoment(ns) {
    return (ns / 1e9).toFixed(9).replace(/\.?0+$/, "");
}

/** @param {number} share */
function formatShare(share) {
    return `${(100 * share).toFixed(1)}%`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
    const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 6);
    return power === 0 ? `${Math.round(bytes)} B` : `${(bytes / 1024 ** power).toFixed(1)} ${" KMGTPE"[power]}iB`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
    return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * `frame 3 of 12`, or `12 frames` if the place is -1.
 * @param {number} place from 0
 * @param {number} count
 * @param {string} noun
 */
function placeAmong(place, count, noun) {
    if (place < 0) return counted(count, noun);
    return `${noun} ${(place + 1).toLocaleString("en")} of ${count.toLocaleString("en")}`;
}

/**
 * @param {{clientX: number, clientY: number}} place
 * @param {string} text
 */
function showTooltip({clientX, clientY}, text) {
    const tooltip = byId("tooltip");
    tooltip.textContent = text;
    tooltip.hidden = false;
    tooltip.style.left = "0";
    const left = Math.min(clientX + 14, window.innerWidth - tooltip.offsetWidth - 20);
    const below = clientY + 18;
    const top = below + tooltip.offsetHeight < window.innerHeight ? below : clientY - tooltip.offsetHeight - 8;
    tooltip.style.left = `${Math.max(0, left)}px`;
    tooltip.style.top = `${Math.max(0, top)}px`;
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
 * @param {number} from nanoseconds
 * @param {number} to
 * @param {number} width
 */
function drawAxis(axis, from, to, width) {
    const rough = Math.max(1, (to - from) / Math.max(2, width / 95));
    const power = Math.floor(Math.log10(rough));
    const step = ([1, 2, 5].find((factor) => factor * 10 ** power >= rough) || 10) * 10 ** power;
    axis.replaceChildren();
    for (let tick = Math.ceil(from / step); tick * step < to - rough * 0.7; tick++) {
        const label = element("span", `${formatMoment(tick * step)} s`);
        label.style.left = `${width * (tick * step - from) / (to - from)}px`;
        axis.append(label);
    }
}
