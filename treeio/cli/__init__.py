"""The command line: a module for each command, over the public Python names."""
