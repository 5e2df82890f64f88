"""The `phaserec` command: parse, call, print."""
