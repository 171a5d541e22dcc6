// Added to a page by page_speed.py. It times the script and the layout that follow each use of a control.
{
    const enter = (id, text, event) => {
        document.getElementById(id).value = text;
        document.getElementById(id).dispatchEvent(new Event(event));
    };
    const ranks = JSON.parse(document.getElementById("data").textContent).picture.ranks.length;
    const actions = {
        "Changing the view": (turn) => document.querySelector(`[value=${turn % 2 ? "expert" : "mpi"}]`).click(),
        "Choosing a time": (turn) => enter("from", `${turn + 1}00ms`, "change"),
        "Choosing ranks": (turn) => enter("ranks", `0-${ranks * (turn + 10) / 20 - 1}`, "input"),
        "Searching": (turn) => enter("search", turn % 2 ? "compute" : "MPI_", "input"),
    };
    const times = {"Opening": [performance.now()]};
    for (const [name, act] of Object.entries(actions)) {
        times[name] = Array.from({length: 10}, (_, turn) => {
            const start = performance.now();
            act(turn);
            document.body.getBoundingClientRect();
            return performance.now() - start;
        });
    }
    document.body.dataset.times = JSON.stringify(times);
}
