"""Prints the tables of docs/papers.md and draws its plots."""

from benchmarks.papers import filtering, indices, margin, noisy_labels

for part in (indices, noisy_labels, filtering, margin):
    part.main()
