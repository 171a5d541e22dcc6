"use strict";
/* exported describeRanks, readRankList */

/**
 * A list as --ranks takes it, such as `0,4-7,64-1023:64`.
 * @param {number[]} rising Where runs are added up, a rank can come several times.
 */
function rankList(rising) {
    const ranks = [...new Set(rising)];
    const items = [];
    for (let first = 0, last = 0; first < ranks.length; first = ++last) {
        const step = ranks[first + 1] - ranks[first];
        while (last + 1 < ranks.length && ranks[last + 1] - ranks[last] === step) last++;
        if (step > 1 && last - first < 3) last = first;
        items.push(last === first ? ranks[first] : `${ranks[first]}-${ranks[last]}${step > 1 ? `:${step}` : ""}`);
    }
    return items.join(",");
}

/** @param {number[]} ranks rising */
function describeRanks(ranks) {
    return `${ranks[0] === ranks[ranks.length - 1] ? "rank" : "ranks"} ${rankList(ranks)}`;
}

/**
 * For each of `ranks`, whether the list holds it; or else what is wrong with the list.
 * @param {string} list
 * @param {number[]} ranks rising
 * @returns {boolean[] | string}
 */
function readRankList(list, ranks) {
    if (["", "all"].includes(list.trim())) return ranks.map(() => true);
    const chosen = ranks.map(() => false);
    const lacks = (/** @type {string} */ what) => `There is no rank ${what}: this page has ${describeRanks(ranks)}.`;
    for (const item of list.split(",").map((text) => text.trim())) {
        const parts = /^(\d+)(?:\s*-\s*(\d+)(?::([1-9]\d*))?)?$/.exec(item);
        if (!parts) return `"${list.trim()}" is not a list of ranks. Write it like 0,4-7 or 0-1023:64.`;
        const [low, high, step] = [parts[1], parts[2] || parts[1], parts[3] || "1"].map(Number);
        if (low > high) return `The range ${item} runs backwards. Put the lower rank first.`;
        if (high - (high - low) % step > ranks[ranks.length - 1]) return lacks(parts[2] || parts[1]);
        let found = false;
        ranks.forEach((rank, place) => {
            if (low <= rank && rank <= high && (rank - low) % step === 0) found = chosen[place] = true;
        });
        if (!found) return lacks(low === high ? item : `in ${item}`);
    }
    return chosen;
}
