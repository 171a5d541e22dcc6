"use strict";

/** Holds what the reader has chosen, and redraws when that changes. */
class Page {
    /** @param {PageData} data */
    constructor(data) {
        showSummary(data);
        this.profile = new Profile(data);
        this.ranksField = /** @type {HTMLInputElement} */ (byId("ranks"));
        this.searchField = /** @type {HTMLInputElement} */ (byId("search"));
        const choose = this.choose.bind(this);
        this.parts = [
            new RankPicture(this.profile, choose, (list) => this.toggleRanks(list)),
            new FlameGraph(this.profile, choose),
            ...(data.trace ? [new TraceTimeline(this.profile, data.trace)] : []),
        ];
        /** @type {Choice} */
        this.choice = {view: "user", clock: "wall", ...this.everything()};
        this.connectControls();
        this.choose({});
    }

    everything() {
        return {from: 0, to: this.profile.data.cells.columns, groups: this.profile.groups.map(() => true), zoom: 0,
            search: ""};
    }

    connectControls() {
        for (const button of byId("views").querySelectorAll("button")) {
            const view = /** @type {View} */ (button.dataset.view);
            button.addEventListener("click", () => this.choose({view, zoom: 0}));
        }
        for (const button of byId("clocks").querySelectorAll("button")) {
            button.addEventListener("click", () => this.choose({clock: button.dataset.clock}));
        }
        this.searchField.addEventListener("input", () => this.choose({search: this.searchField.value}));
        this.ranksField.addEventListener("input", () => this.readRanks());
        byId("reset").addEventListener("click", () => this.reset());
        window.addEventListener("keydown", (event) => event.key === "Escape" && this.reset());
        // The page's own scroll bar can change the width too, which no resize event tells.
        let width = document.body.clientWidth;
        new ResizeObserver(() => {
            if (width === document.body.clientWidth) return;
            width = document.body.clientWidth;
            this.choose({});
        }).observe(document.body);
    }

    /** @param {string} list */
    toggleRanks(list) {
        this.ranksField.value = this.ranksField.value === list ? "" : list;
        this.readRanks();
    }

    readRanks() {
        const groups = this.profile.groupsOf(this.ranksField.value);
        this.ranksField.setAttribute("aria-invalid", String(!groups));
        if (groups) this.choose({groups});
    }

    reset() {
        this.ranksField.value = this.searchField.value = "";
        this.ranksField.removeAttribute("aria-invalid");
        this.choose(this.everything());
    }

    /** @param {Partial<Choice>} change */
    choose(change) {
        const choice = Object.assign(this.choice, change);
        for (const button of document.querySelectorAll(".choice button")) {
            const {view, clock} = /** @type {HTMLElement} */ (button).dataset;
            button.setAttribute("aria-pressed", String(view === choice.view || clock === choice.clock));
        }
        for (const part of this.parts) part.draw(choice);
    }
}

new Page(JSON.parse(byId("data").textContent || ""));
