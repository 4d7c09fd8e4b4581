"""Grouping, statistics and reports: plain data out, and no torch in."""
