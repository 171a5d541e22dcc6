"use strict";
/* exported showFindings */

/**
 * @param {string} text
 * @param {HTMLElement} target
 * @param {() => void} [prepare]
 */
function evidenceLink(text, target, prepare) {
    return button(text, () => {
        prepare?.();
        goToPart(target);
    }, "link");
}

/**
 * @param {RunData} data
 * @param {Page} page
 */
function showFindings(data, page) {
    for (const finding of data.findings) {
        const [item, links] = [element("li"), element("p", "Evidence: ", "evidence")];
        const view = page.profile.views.find((name) => name === finding.view) ?? "user";
        if (finding.function) {
            const name = data.names.indexOf(finding.function);
            const choice = {...page.text.none, view, search: finding.function, name};
            links.append(evidenceLink("its stacks", byId("flame-section"), () => page.choose(choice)));
        }
        const table = document.getElementById(`table-${finding.table}`);
        if (table) links.append(evidenceLink("its table", table));
        links.append(evidenceLink("the ranks over time", byId("picture-section"), () => page.choose(page.text.none)));
        const remedy = element("p", `Try: ${finding.remedy}`);
        item.append(element("h2", finding.title), element("p", finding.text), remedy, links);
        byId("findings").append(item);
    }
}
