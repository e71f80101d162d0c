"""`python -m tree2code` runs the commands."""

from tree2code.cli import main

main(prog_name="tree2code")
