"""Fuzz a reader under atheris: `python -m fuzz.readers TARGET [--seconds 600]`. Exits with 1 if it finds a fault."""

import argparse
import os
import resource
import sys
import time
import traceback
import warnings
import zlib
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["treeio"]):
    import treeio

from fuzz.targets import TARGETS
from fuzz.uses import USES, is_wide

_MEMORY = 4 << 30
_USED_ONE_IN = 2
"""Using a model takes many times as long as loading it."""


class Campaign:
    """Keeps one file for each place that fails and carries on, so that a run finds more than its first fault."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self.folder, self.end = folder, time.monotonic() + seconds
        self.counts: Counter[str] = Counter()
        self.faults: set[str] = set()

    def __call__(self, data: bytes) -> None:
        self.counts["executions"] += 1
        try:
            with suppress(treeio.TreeioError):
                self._load_and_use(data)
        except Exception as error:
            self._keep(data, error)
        if time.monotonic() > self.end:
            print(*(f"{count:,} {what}" for what, count in self.counts.items()), f"{len(self.faults)} faults", sep=", ")
            sys.stdout.flush()
            os._exit(bool(self.faults))  # libFuzzer would report any other exit as a crash.

    def _load_and_use(self, data: bytes) -> None:
        model = treeio.load(data)
        self.counts["loaded"] += 1
        if (choice := zlib.crc32(data) % (_USED_ONE_IN * len(USES))) < len(USES):
            self.counts["used"] += 1
            USES["score" if is_wide(model) else list(USES)[choice]](model)

    def _keep(self, data: bytes, error: Exception) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if "site-packages" not in frame.filename][-1]
        name = f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
        if name not in self.faults:
            self.faults.add(name)
            (self.folder / name).write_bytes(data)
            (self.folder / f"{name}.log").write_text("".join(traceback.format_exception(error)), errors="replace")
            print(f"Fault: {self.folder / name}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="for the corpus and the faults")
    arguments = parser.parse_args()
    target, folder = TARGETS[arguments.target], arguments.folder / arguments.target
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    seeds = target.seeds()
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    def mutate(data: bytes, limit: int, seed: int) -> bytes:
        rng = Random(seed)
        if rng.random() < 0.3:  # Most of the corpus is soon past loading, and would hide all that comes after.
            data = rng.choice(seeds)
        return atheris.Mutate(data, limit) if rng.random() < 0.2 else target.mutate(data, rng)[:limit]

    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    # The timeout leaves room for compiling a kernel.
    flags = ["-max_len=65536", "-mutate_depth=2", "-timeout=120", "-rss_limit_mb=0", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(corpus), *flags], Campaign(folder, arguments.seconds), custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
