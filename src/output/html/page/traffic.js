"use strict";
/* exported showTraffic */

/**
 * Who sends to whom: a square for each sender's row and receiver's column, the stronger the more bytes.
 * @param {Traffic} traffic
 */
function showTraffic({labels, bytes, texts}) {
    const labelWidth = 8 * Math.max(...labels.map((label) => label.length)) + 8;
    const [left, top, side, bottom, title] = [labelWidth + 20, 8, 300, 40, "Who sends to whom"];
    const [cell, most] = [side / labels.length, Math.max(...bytes)];
    const section = byId("tables").insertBefore(element("section"), byId("tables").firstChild);
    section.id = "traffic";
    section.append(element("h2", title), element("p", "", "scope"),
        element("p", `The strongest square has ${texts[bytes.indexOf(most)]}.`, "hint"));
    const svg = addShape(section, "svg", {viewBox: `0 0 ${left + side + left} ${top + side + bottom}`,
        role: "img", "aria-label": title});
    addShape(svg, "rect", {x: left, y: top, width: side, height: side, class: "outline"});
    addAxisLabels(svg, "receiving rank", "sending rank",
        {x: left + side / 2, y: top + side / 2, bottom: top + side + bottom});
    labels.forEach((label, place) => {
        if (place % Math.ceil(labelWidth / cell) !== 0) return;
        const middle = (place + 0.5) * cell;
        addShape(svg, "text", {x: left - 6, y: top + middle + 4, "text-anchor": "end"}, label);
        addShape(svg, "text", {x: left + middle, y: top + side + 16, "text-anchor": "middle"}, label);
    });
    bytes.forEach((amount, place) => {
        if (texts[place] === "") return;
        const [row, column] = [Math.floor(place / labels.length), place % labels.length];
        const square = addShape(svg, "rect", {x: left + column * cell, y: top + row * cell, width: cell, height: cell,
            fill: cssColour(STATE_COLOURS.mpi_transfer), "fill-opacity": 0.12 + 0.88 * amount / (most || 1)});
        addShape(square, "title", {}, `From ${labels[row]} to ${labels[column]}: ${texts[place]}`);
    });
}
