"""Campus driving: follow roads and avoid what is on them, in generated or given maps."""
