"""flow against its peers. Each module has `races(scale)`, a generator of `Race`s; see benchmarks/race.py."""
