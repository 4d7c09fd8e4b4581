"""One file per method, over shared networks and losses. `rdt.spec.methods` lists them."""
