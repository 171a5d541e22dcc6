#!/usr/bin/python3
"""Makes pages of 1,000 and 10,000 ranks from a LAMMPS run, and times their redrawing in headless Chromium.
Exits with 1 if a bound is missed."""

import argparse
import html
import json
import os
import re
import sys
import time
from pathlib import Path

from common import BENCH, BUILD, MPIRUN, Measurements, at_most, interleave, lammps, output_of, scratch_folder, show

SIZES = (1000, 10000)


def make_page(ranks: int, seconds: int) -> Path:
    """Gives a copy of the page that uses its own controls, and times that."""
    output_of([str(BUILD / "bench/multiply_run"), "2", str(ranks), str(seconds), str(ranks)])
    started = time.monotonic()
    text = output_of(["mpisample-report", "html", str(ranks)])
    print(f"{ranks} ranks: made in {time.monotonic() - started:.1f} s", flush=True)
    Path(f"{ranks}.html").write_text(text)
    timed = Path(f"{ranks}-timed.html").resolve()
    timed.write_text(text.replace("</body>", f"<script>{(BENCH / 'programs/redraw.js').read_text()}</script></body>"))
    return timed


def redraw_times(page: Path) -> Measurements:
    document = output_of(["chromium", "--headless=new", "--window-size=1400,1000", "--disable-dev-shm-usage",
                          "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                          f"--user-data-dir={Path('browser').resolve()}",
                          *(["--no-sandbox"] if os.geteuid() == 0 else []), "--dump-dom", page.as_uri()])
    found = re.search(r'data-times="([^"]*)"', document)
    if not found:
        raise SystemExit(f"the script of {page} failed")
    times: Measurements = json.loads(html.unescape(found[1]))
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=12000, help="of LAMMPS's melt example")
    parser.add_argument("--seconds", type=int, default=60, help="of the generated runs")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with scratch_folder():
        output_of([*MPIRUN, "mpisample", "-o", "2", *lammps(options.steps)])
        pages = {f"{ranks} ranks": make_page(ranks, options.seconds) for ranks in SIZES}
        rounds = interleave(pages, redraw_times, options.rounds)
        verdicts = [at_most(f"{ranks} ranks, MB", Path(f"{ranks}.html").stat().st_size / 1e6, 20) for ranks in SIZES]
    for action in rounds["1000 ranks"][0]:
        # The best of the rounds for each use of a control leaves out most of the machine's other work.
        best = {name: [min(same) for same in zip(*(times[action] for times in each))] for name, each in rounds.items()}
        small, large = show(f"{action} (ms)", best).values()
        # A difference within one frame of the screen cannot be seen.
        verdicts.append(at_most("10000 ranks, ms", large, round(max(1.25 * small, small + 16))))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
