from tree2code.cli import main

main(prog_name="tree2code")
