import argparse
import logging
import re
import warnings
from importlib import import_module

from benchmarks.timing import HEADER, report

GROUPS = ("training", "budgets", "scoring", "deciding", "reasons", "sql", "importing", "commands", "footprint")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time tree2code beside its peers.")
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; default: all")
parser.add_argument("--only", default="", metavar="PATTERN", help="only the rows whose names match")
arguments = parser.parse_args()
warnings.simplefilter("ignore")
logging.disable()  # the checks of a model that is only measured

for group in arguments.groups or GROUPS:
    module = import_module(f"benchmarks.{group}")
    print(f"\n## {group.capitalize()}\n\n{getattr(module, 'HEADER', HEADER)}", flush=True)
    for work, prepare in module.cases():
        if re.search(arguments.only, work):
            getattr(module, "report", report)(work, prepare())
