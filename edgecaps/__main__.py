from edgecaps.cli.main import main

main()
