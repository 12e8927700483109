from opkit.cli import main

main(prog_name="opkit")
