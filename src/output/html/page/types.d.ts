// The data that src/output/html/ writes into the page. `Numbers` are whole, as LEB128 in Base64.

type Numbers = string;

interface Finding {
    title: string;
    text: string;
    remedy: string;
    /** Empty if it has no place in the program. */
    function: string;
    view: View;
    /** The key of the table with its evidence. */
    table: string;
}

interface PageTable {
    key?: string;
    title: string;
    columns: {heading: string; is_text: boolean; cells: string[]}[];
    notes?: string[];
    is_urgent?: boolean;
}

/** The state of the ranks over time. */
interface Picture {
    /** All ranks of the page, rising. Elsewhere a rank is a place in this list. */
    ranks: number[];
    /** A row holds the ranks from `first` to before `end`. It is `named` if the page's text speaks of it. */
    rows: {first: number; end: number; named: boolean; late: boolean}[];
    columns: number;
    from_ns: number;
    /** The last column's end, a little after the run's `end_ns`. */
    to_ns: number;
    end_ns: number;
    /** For each row, column and state: its percentage. */
    shares: Numbers;
}

/**
 * Weights in cells that may each span several of the picture's rows and columns. Each layer has, for each group of
 * ranks and each column, a count and then that many pairs of the rise in the key and the weight.
 */
interface Cells {
    /** The picture's row with which each group starts. */
    first_rows: number[];
    columns: number;
    /** By state, of the threads that stand for the ranks. The other layers are by stack. */
    states: Numbers;
    samples: Numbers;
    blame: Numbers | null;
    /** So many of blame's weights make a period. */
    blame_parts: number;
    counters: Numbers[];
}

/** Bytes for each group of ranks and each column. Null where all are 0. */
interface Metrics {
    columns: number;
    resident: Numbers | null;
    read: Numbers | null;
    written: Numbers | null;
}

interface Trace {
    texts: string[];
    /**
     * For each call: the rise of its start in zigzag form, its duration, 2 * depth + unfinished, the number of calls
     * that it stands for and, if several, their time; its name, site and details in `texts`; and a number for each `#`
     * in the details.
     */
    lanes: {rank: number; thread: number; calls: Numbers}[];
    left_out: number;
    has_losses: boolean;
    /** Functions were patched, and the program waited for that. */
    has_patches: boolean;
    has_all_ranks: boolean;
}

/** The line's number; total and own wall time; total and own CPU time; and the text. */
type SourceLine = [number, number, number, number, number, string?];

interface Source {
    files: string[];
    listings: {name: number; file: number; lines: SourceLine[]}[];
    has_text: boolean;
    is_whole: boolean;
}

/** Between blocks of ranks: by sender, then by receiver. The text is empty where nothing was sent. */
interface Traffic {
    labels: string[];
    bytes: number[];
    texts: string[];
}

interface Headline {
    command: string;
    facts: string;
    verdict: string;
    warnings: string[];
    tables: PageTable[];
}

interface RunData extends Headline {
    kind: "run";
    /** Those of the command that made the page, without -o and --ranks. */
    arguments: string[];
    costs: string[];
    findings: Finding[];
    states: {key: string; label: string}[];
    /** What a weight of 1 stands for, in seconds or else in events. */
    period: number;
    /** Empty if weights are times. */
    event: string;
    counters: string[];
    names: string[];
    /** One tree for all views. Node 0 is the root, and a parent comes before its children. */
    nodes: {parent: number[]; name: number[]; by_state: number[]};
    /** For each stack: its node in each view (0 if the view has none), its state, and whether it is off the CPU. */
    stacks: {expert: number[]; user: number[]; mpi: number[]; state: number[]; off_cpu: number[]};
    picture: Picture;
    cells: Cells;
    metrics: Metrics;
    trace: Trace | null;
    source: Source;
    traffic: Traffic | null;
}

type Efficiency = "efficiency" | "load_balance" | "communication" | "openmp";

interface ScalingData extends Headline {
    kind: "scaling";
    runs: ({ranks: number; speedup: number} & Record<Efficiency, number | null>)[];
}

// What follows is the script's own.

type View = "user" | "mpi" | "expert" | "blame";

/** What the reader has chosen. */
interface Choice {
    view: View;
    /** `wall`, `cpu` or a counter's name. */
    measure: string;
    /** A sound list, as it was typed. Empty for all. */
    ranks: string;
    /** Columns of Cells, without `to`. */
    from: number;
    to: number;
    /** The node that fills the flame graph's width. It may be another view's. */
    zoom: number;
    /** The name whose callers and lines are shown, or -1. */
    name: number;
    /** Without spaces at its ends. */
    search: string;
    /** What the traced timeline shows, in nanoseconds. Null for the time range. */
    window: number[] | null;
    /** A call's number, or -1. */
    call: number;
}

/** Changes that follow one another with the same `gesture` are one step for Back and Escape. */
type Choose = (change: Partial<Choice>, gesture?: string) => void;

/** The weights of a choice, by node. */
interface Weights {
    byStack: Float64Array;
    own: Float64Array;
    totals: Float64Array;
    byState: Float64Array[];
}

/** A frame as it is drawn, in pixels. */
interface Frame {
    node: number;
    depth: number;
    left: number;
    width: number;
    element: HTMLElement;
}

interface Call {
    number: number;
    lane: number;
    start: number;
    end: number;
    depth: number;
    unfinished: boolean;
    count: number;
    busy: number;
    name: string;
    site: string;
    details: string;
}
