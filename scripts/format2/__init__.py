"""The parts of the reference reader, one module for each layer of docs/format-2.md."""
