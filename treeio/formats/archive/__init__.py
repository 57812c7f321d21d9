"""The `.treeio` file: named arrays and JSON metadata in an `.npz` container. docs/treeio-file.md defines it."""
