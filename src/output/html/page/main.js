"use strict";

/** Holds what the reader has chosen, and redraws when that changes. */
class Page {
    /** @param {RunData} data */
    constructor(data) {
        const [profile, calls] = [new Profile(data), new Calls(data)];
        this.profile = profile;
        this.text = new ChoiceText(profile, calls);
        /** @type {Choice} */
        this.choice = this.text.none;
        this.address = new Address(() => this.followAddress());
        /** @type {Controls} */
        this.controls = new Controls(profile, this);
        /** @type {FlameGraph} */
        this.flame = new FlameGraph(profile, this);
        /** @type {TraceTimeline | null} */
        this.timeline = calls.all.length > 0 ? new TraceTimeline(profile, calls, this) : null;
        /** @type {({draw: (choice: Choice) => void} | null)[]} */
        this.parts = [new RankPicture(profile, this), ...metricStrips(profile), this.flame, this.timeline,
            new FunctionTables(profile, this.choose.bind(this))];
        this.followAddress();

        // The page's own scroll bar can change the width too, which no resize event tells.
        const changed = changeDetector();
        new ResizeObserver(() => changed(document.body.clientWidth) && requestAnimationFrame(() => this.draw()))
            .observe(document.body);
        matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    }

    followAddress() {
        const {choice, problem} = this.text.read(this.address.text);
        this.choice = choice;
        this.controls.fill(choice, "");
        this.controls.complain(problem);
        this.draw();
    }

    /** @type {Choose} */
    choose(change, gesture = "") {
        this.choice = {...this.choice, ...change};
        this.address.go(this.text.write(this.choice), gesture);
        this.controls.fill(this.choice, gesture);
        this.draw();
    }

    /**
     * Goes to a frame, or else to a traced call.
     * @param {number} direction
     */
    goToMatch(direction) {
        if (!this.flame.goToMatch(direction)) this.timeline?.goToMatch(direction);
    }

    draw() {
        const {choice} = this;
        showChosen(this.profile, choice);
        for (const part of this.parts) part?.draw(choice);
        const calls = this.timeline ? `, ${counted(this.timeline.matches().length, "traced call")}` : "";
        byId("matched").textContent = choice.search && `${formatShare(this.flame.matchedShare(choice))} match${calls}`;
    }
}

{
    /** @type {RunData | ScalingData} */
    const data = JSON.parse(byId("data").textContent || "");
    showHeadline(data);
    if (data.kind === "run" && data.traffic) showTraffic(data.traffic);
    if (data.kind === "run") showFindings(data, new Page(data));
    else showScaling(data);
}
