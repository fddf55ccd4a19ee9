"""Benchmarks of Dissensus through its public interfaces, alone or compared with other tools."""
