"""Speed, memory and statistical benchmarks. Run them with ``make bench``."""
