"""Search and bounds for any recurrent network. `decide` is the entry; only `kernel` is trusted."""
