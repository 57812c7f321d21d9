"""Time contenders side by side, and print Markdown tables."""

import argparse
import math
import os
import re
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from subprocess import DEVNULL

# On a busy machine, TREEIO_CLOCK=cpu gives usable one-thread figures.
clock = time.process_time if os.environ.get("TREEIO_CLOCK") == "cpu" else time.perf_counter


def best_seconds(calls: Mapping[str, Callable[[], object]], turns: int = 3, turn_seconds: float = 0.05) -> dict:
    """Each call's shortest time. The calls take turns, so that a slow spell of the machine hits them all."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(turns):
        for name, call in calls.items():
            time.sleep(0.02)  # Lets the last contender's threads stop spinning.
            best[name] = min(best[name], _shortest(call, turn_seconds))
    return best


def _shortest(call: Callable[[], object], seconds: float) -> float:
    shortest, repeats, deadline = math.inf, 1, clock() + seconds
    while (start := clock()) < deadline:
        for _ in range(repeats):
            call()
        shortest = min(shortest, (clock() - start) / repeats)
        repeats = math.ceil(2e-4 / shortest)  # Enough that reading the clock does not count.
    return shortest


def process_seconds(commands: Sequence[Sequence[object]], turns: int = 3) -> list[float]:
    """Each command's shortest run, from the start of Python to its exit."""

    def processor_time() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    now = processor_time if clock is time.process_time else clock

    def run(command: Sequence[object]) -> float:
        start = now()
        subprocess.run([sys.executable, *map(str, command)], check=True, stdout=DEVNULL, stderr=DEVNULL)
        return now() - start

    return [*map(min, zip(*([*map(run, commands)] for _ in range(turns)), strict=True))]


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line with `--only PATTERN`. Keep a case if `arguments.only.search(name)`."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--only", type=re.compile, default="", metavar="PATTERN", help="run only the matching cases")
    return arguments


def duration(seconds: float) -> str:
    unit, scale = next(
        (u, s) for u, s in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9), ("ns", 0)] if seconds >= s
    )
    value = seconds / (scale or 1e-9)
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def ratio(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 2 else 2}f}x"


def mean_ratio(values: Iterable[float]) -> str:
    """The geometric mean."""
    return ratio(statistics.geometric_mean(values))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Rows are printed as they come, so a generator shows its progress."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---|{'---:|' * (len(header) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
