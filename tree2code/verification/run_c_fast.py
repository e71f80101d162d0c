"""Runs the tuned C."""

from functools import partial
from pathlib import Path

from tree2code.backends import Options
from tree2code.ir import Model
from tree2code.verification.run_c import CRunner
from tree2code.verification.runner import Starters


def runners(model: Model, folder: Path, options: Options) -> Starters:
    file = f"{options.name}_fast.c"
    return {file: partial(CRunner, model, folder / file, options, fast=True, flags=["-O2"])}
