"""The code size and stack use of the generated C, built with gcc -O2."""

import re
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import tree2code
from benchmarks.models import BOOSTED, TREES, fitted_with_rows

HEADER = "| Model | `c`: size | Stack | `c-fast`: size | Stack |\n|---|---|---|---|---|"


def cases():
    for name in (*TREES, BOOSTED[0]):
        yield name, partial(_both, name)


def report(work, measured):
    print(f"| {work.capitalize()} | {measured} |", flush=True)


def _both(name):
    model = tree2code.convert(fitted_with_rows(name)[0])
    return " | ".join(_measure(tree2code.emit(model, backend)) for backend in ("c", "c-fast"))


def _measure(source):
    with TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True, text=True)
        run(["gcc", "-O2", "-mno-red-zone", "-fcallgraph-info=su", "-xc", "-c", "-", "-o", "m.o"], input=source)
        size = int(run(["size", "m.o"]).stdout.splitlines()[1].split()[3])
        graph = Path(folder, "m.ci").read_text()
    frames = {name: int(frame) for name, frame in re.findall(r'title: "(.*?)" label: ".*?(\d+) bytes', graph)}
    calls = set(re.findall(r'sourcename: "(.*?)" targetname: "(.*?)"', graph))

    def deepest(function):
        return frames.get(function, 0) + max((deepest(b) for a, b in calls if a == function), default=0)

    return f"{size / 1000:,.1f} kB | {max(map(deepest, frames)):,} B"
