// The data that src/output/html/ writes into the page.

interface State {
    key: string;
    label: string;
    /** Of all ranks' time, from 0 to 1. */
    share: number;
}

interface PageTable {
    title: string;
    columns: {heading: string; is_text: boolean}[];
    rows: string[][];
}

/** The state of the ranks over time. A row holds the ranks from `first` to `last`. */
interface Picture {
    rows: {first: number; last: number; late: boolean}[];
    columns: number;
    from_s: number;
    to_s: number;
    /** Base64: for each row, column and state, its share of the cell from 0 to 255. */
    shares: string;
}

/** The stacks, in cells that may each span several of the picture's rows and columns. */
interface Cells {
    /** The picture's row with which each group of ranks starts. */
    first_rows: number[];
    columns: number;
    /** Base64 of LEB128 numbers: for each group and column a count, then that many (step in stack id, weight). */
    samples: string;
    blame: string;
}

interface Lane {
    label: string;
    rank: number;
    /** Six numbers an entry: start and duration in seconds, depth, name and detail in `texts`, and number of calls. */
    calls: number[];
}

interface Trace {
    texts: string[];
    lanes: Lane[];
    note: string;
}

interface PageData {
    command: string;
    facts: string;
    verdict: string;
    warnings: string[];
    states: State[];
    tables: PageTable[];
    /** What a weight of 1 stands for, in seconds or else in events. */
    weight: number;
    /** Empty if weights are times. */
    event: string;
    names: string[];
    /** One tree for all views. Node 0 is the root, and a parent comes before its children. */
    nodes: {parent: number[]; name: number[]; by_state: number[]};
    /** For each stack: its node in each view (0 if the view has none), its state, and whether it is off the CPU. */
    stacks: {expert: number[]; user: number[]; mpi: number[]; state: number[]; off_cpu: number[]};
    picture: Picture;
    cells: Cells;
    trace: Trace | null;
}

type View = "user" | "mpi" | "expert" | "blame";

/** What the reader has chosen. */
interface Choice {
    view: View;
    clock: string;
    /** Columns of Cells, without `to`. */
    from: number;
    to: number;
    /** For each group of ranks, whether it is chosen. */
    groups: boolean[];
    /** The node that fills the flame graph's width. */
    zoom: number;
    search: string;
}
