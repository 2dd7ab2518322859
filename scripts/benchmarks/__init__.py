"""Our speed beside the peers', in one run. scripts/bench starts it."""
