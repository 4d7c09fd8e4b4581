"""Runs as Ray tasks. Only the dispatcher and the cluster's own processes import this package.

    submitting machine                              any node
    runs.db, files ── dispatcher ── post ───────── task: the same work as a local worker

A task has no file or database in common with the dispatcher. All that it needs or makes is a
message through the post, and the dispatcher answers each.
"""
