"""Helpers that several test modules or benchmarks use. This package contains no tests."""
