"use strict";
/* exported Address */

const MOST_UNDO_STEPS = 100;
/** Browsers refuse to change the address very often. */
const ADDRESS_PAUSE_MS = 350;

/** Keeps the choice's text in the address. Each entry of the history also holds the texts that Escape goes back to. */
class Address {
    /** @param {() => void} moved is called after Back, Forward or an edit of the address */
    constructor(moved) {
        this.text = "";
        this.earlier = /** @type {string[]} */ ([]);
        this.gesture = "";
        this.timer = 0;
        this.load();
        window.addEventListener("popstate", () => {
            this.load();
            moved();
        });
    }

    load() {
        clearTimeout(this.timer);
        this.timer = 0;
        this.text = location.hash.slice(1);
        this.earlier = history.state?.earlier ?? [];
        this.gesture = "";
    }

    /** Whether the address came by a link or was typed, and is not one that this page has written. */
    isFromOutside() {
        return !history.state;
    }

    /** @param {"pushState" | "replaceState"} how */
    store(how) {
        history[how]({earlier: this.earlier}, "", location.href.split("#")[0] + (this.text && `#${this.text}`));
    }

    /** Writes what a gesture has changed since its first step. */
    flush() {
        if (this.timer) this.store("replaceState");
        clearTimeout(this.timer);
        this.timer = 0;
    }

    endGesture() {
        this.flush();
        this.gesture = "";
    }

    /**
     * @param {string} text
     * @param {string} gesture
     */
    go(text, gesture) {
        if (text === this.text) return;
        if (gesture && gesture === this.gesture) {
            this.text = text;
            this.timer = this.timer || setTimeout(() => this.flush(), ADDRESS_PAUSE_MS);
            return;
        }
        this.flush();
        this.earlier = [...this.earlier, this.text].slice(-MOST_UNDO_STEPS);
        this.text = text;
        this.gesture = gesture;
        this.store("pushState");
    }

    /**
     * The text from before this gesture began.
     * @param {string} gesture
     */
    before(gesture) {
        return gesture === this.gesture ? this.earlier[this.earlier.length - 1] : this.text;
    }

    /** The place in `earlier` of the last text that differs, or -1. A gesture can end where it began. */
    lastStep() {
        return this.earlier.map((text) => text !== this.text).lastIndexOf(true);
    }

    undo() {
        this.endGesture();
        const step = this.lastStep();
        if (step < 0) return;
        this.text = this.earlier[step];
        this.earlier = this.earlier.slice(0, step);
        this.store("pushState");
    }
}
