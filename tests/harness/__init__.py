"""Drives the `carril` binary from outside. `harness.fixtures` hands it to pytest."""
