"""What the benchmarks share: reports, timers, workloads and other simulators."""
