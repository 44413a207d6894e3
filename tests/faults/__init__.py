"""Long runs of faults on real processes."""
