"use strict";
/* exported addShape, addAxisLabels, showScaling */

const CHART = {width: 560, height: 280, left: 74, right: 24, top: 14, bottom: 40};

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function addShape(parent, tag, attributes, text = "") {
    const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
    shape.textContent = text;
    return parent.appendChild(shape);
}

/**
 * @param {Element} svg
 * @param {string} across
 * @param {string} up
 * @param {{x: number, y: number, bottom: number}} place the middle of the plot, and the lower edge of the chart
 */
function addAxisLabels(svg, across, up, {x, y, bottom}) {
    addShape(svg, "text", {x, y: bottom - 4, "text-anchor": "middle"}, across);
    addShape(svg, "text", {transform: `translate(12 ${y}) rotate(-90)`, "text-anchor": "middle"}, up);
}

/**
 * Lines over the number of ranks, which is on a logarithmic axis.
 * @param {string} title
 * @param {number[]} ranks rising
 * @param {{label: string, colour: number[], values: (number | null)[]}[]} lines
 * @param {{label: string, ticks: number[], scale: (value: number) => number, format: (value: number) => string}} axis
 */
function addChart(title, ranks, lines, {label: axisLabel, ticks, scale, format}) {
    const {width, height, left, right, top, bottom} = CHART;
    const part = (/** @type {number[]} */ all, /** @type {number} */ value) =>
        (value - all[0]) / (all[all.length - 1] - all[0]);
    const ranksDiffer = ranks[0] < ranks[ranks.length - 1];
    const places = ranksDiffer ? ranks.map(Math.log2) : ranks.map((_, run) => run);
    const xs = places.map((place) => left + (width - left - right) * part(places, place));
    const yOf = (/** @type {number} */ value) =>
        height - bottom - (height - bottom - top) * part(ticks.map(scale), scale(value));

    const section = byId("charts").appendChild(element("section"));
    const legend = element("ul", "", "legend");
    section.append(element("h2", title), legend);
    const svg = addShape(section, "svg", {viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title});
    for (const tick of ticks) {
        addShape(svg, "line", {x1: left, x2: width - right, y1: yOf(tick), y2: yOf(tick)});
        addShape(svg, "text", {x: left - 8, y: yOf(tick) + 4, "text-anchor": "end"}, format(tick));
    }
    xs.forEach((x, run) =>
        addShape(svg, "text", {x, y: height - bottom + 18, "text-anchor": "middle"}, `${ranks[run]}`));
    addAxisLabels(svg, ranksDiffer ? "ranks (logarithmic)" : "ranks", axisLabel,
        {x: (left + width - right) / 2, y: (top + height - bottom) / 2, bottom: height});
    for (const {label, colour, values} of lines) {
        const points = values.flatMap((value, run) =>
            (value === null ? [] : [{x: xs[run], y: yOf(value), value, run}]));
        if (points.length === 0) continue;
        legend.append(legendItem(cssColour(colour), label));
        addShape(svg, "polyline", {points: points.map(({x, y}) => `${x},${y}`).join(" "), fill: "none",
            stroke: cssColour(colour), "stroke-width": 2});
        for (const {x, y, value, run} of points) {
            const dot = addShape(svg, "circle", {cx: x, cy: y, r: 4, fill: cssColour(colour)});
            addShape(dot, "title", {}, `${label} on ${counted(ranks[run], "rank")}: ${format(value)}`);
        }
    }
}

/** @param {ScalingData} data */
function showScaling({runs}) {
    for (const part of document.querySelectorAll(".of-run")) part.remove();
    const ranks = runs.map((run) => run.ranks);
    const ideal = ranks.map((count) => count / ranks[0]);
    const speedups = runs.map(({speedup}) => (speedup > 0 ? speedup : null));
    const powers = [...ideal, ...speedups].map((value) => Math.log2(value ?? 1));
    const [low, high] = [Math.floor(Math.min(...powers)), Math.max(1, Math.ceil(Math.max(...powers)))];
    addChart("Speed-up", ranks, [
        {label: "ideal", colour: STATE_COLOURS.blocked, values: ideal},
        {label: "speed-up", colour: STATE_COLOURS.mpi_transfer, values: speedups},
    ], {ticks: Array.from({length: high - low + 1}, (_, index) => 2 ** (low + index)), scale: Math.log2,
        label: "speed-up (logarithmic)", format: (value) => String(Number(value.toFixed(2)))});

    const of = (/** @type {Efficiency} */ key) => runs.map((run) => run[key]);
    const most = Math.max(1, Math.ceil(4 * Math.max(...runs.map((run) => run.efficiency ?? 0))) / 4);
    addChart("Efficiencies", ranks, [
        {label: "load balance", colour: STATE_COLOURS.compute, values: of("load_balance")},
        {label: "communication", colour: STATE_COLOURS.mpi_wait, values: of("communication")},
        {label: "OpenMP", colour: STATE_COLOURS.openmp_wait, values: of("openmp")},
        {label: "efficiency", colour: STATE_COLOURS.mpi_transfer, values: of("efficiency")},
    ], {ticks: [0, 1, 2, 3, 4].map((quarter) => most * quarter / 4), scale: (value) => value, format: formatShare,
        label: "efficiency"});
}
