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
        this.address = new Address(() => this.open());
        const graph = new CallGraph(profile);
        /** @type {FlameGraph} */
        this.flame = new FlameGraph(profile, graph, this);
        /** @type {TraceTimeline | null} */
        this.timeline = calls.all.length > 0 ? new TraceTimeline(profile, calls, this) : null;
        /** @type {({draw: (choice: Choice) => void} | null)[]} */
        this.parts = [new RankPicture(profile, this), ...metricStrips(profile), this.flame, this.timeline,
            new FunctionTables(profile, graph, this.choose.bind(this))];
        /** @type {Controls} */
        this.controls = new Controls(profile, this);
        // The findings come first, since they move all that a link can open at.
        showFindings(data, this);
        this.open();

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
        this.timeline?.scrollToCall();
    }

    /** A link opens at what it names. Within the page's own history, the browser keeps the place. */
    open() {
        this.followAddress();
        if (this.address.isFromOutside()) this.linkedPart()?.scrollIntoView();
    }

    /** The part in which the choice names something. */
    linkedPart() {
        const {call, window, zoom, name} = this.choice;
        if (this.timeline && (call >= 0 || window)) return byId("trace-section");
        return zoom > 0 ? byId("flame-section") : name >= 0 ? byId("functions-section") : null;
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
        byId("matched").textContent = choice.search && this.describeMatches();
    }

    describeMatches() {
        const {profile, choice} = this;
        const found = [this.flame.describeMatches(choice), this.timeline?.describeMatches()].filter(Boolean);
        if (found.length > 0) return found.join("; ");
        const views = profile.otherViewsWith(profile.matchingNames(choice.search), choice);
        return views.length > 0 ? "No match in this view" : "No match";
    }
}

{
    /** @type {RunData | ScalingData} */
    const data = JSON.parse(byId("data").textContent || "");
    showHeadline(data);
    if (data.kind === "run" && data.traffic) showTraffic(data.traffic);
    if (data.kind === "run") new Page(data);
    else showScaling(data);
}
