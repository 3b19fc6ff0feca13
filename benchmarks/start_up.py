"""Time and peak memory of `gnnauto predict` on the demo's model, beside those of imports (Linux).

    python benchmarks/start_up.py [--repeats 7] [--demo FOLDER]

The two take turns, each in a new process. A first round, which fills the disk's and Numba's
caches, is not counted. Peaks are of resident memory.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GNNAUTO = [sys.executable, "-m", "gnnauto"]
IMPORTS = "import sklearn, pandas, numba, pyarrow"


def measure(command: list, folder: str) -> tuple[float, float]:
    """Give the command's seconds and peak MB."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--demo", type=Path, help="what `gnnauto demo` wrote; default: run it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        demo = options.demo.resolve() if options.demo else Path(folder) / "demo"
        if not options.demo:
            measure([*GNNAUTO, "demo", "--out", demo], folder)
        files = [demo / name for name in ("model.gnnauto", "nodes.csv", "edges.csv")]
        commands = {
            IMPORTS: [sys.executable, "-c", IMPORTS],
            "gnnauto predict": [*GNNAUTO, "predict", *files, "--overwrite"],
        }
        _, *rounds = (
            {name: measure(command, folder) for name, command in commands.items()}
            for _ in range(1 + options.repeats)
        )
    base = statistics.median(figures[IMPORTS][0] for figures in rounds)
    print(f"| Median of {len(rounds)} | Seconds | Range | Ratio | Peak MB |\n" + "|---" * 5 + "|")
    for name in commands:
        times, peaks = zip(*(figures[name] for figures in rounds), strict=True)
        seconds, peak = statistics.median(times), statistics.median(peaks)
        spread = f"{min(times):.2f} to {max(times):.2f}"
        print(f"| `{name}` | {seconds:.2f} | {spread} | {seconds / base:.2f}× | {peak:.0f} |")


if __name__ == "__main__":
    main()
