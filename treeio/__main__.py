from treeio.cli.app import main

main()
