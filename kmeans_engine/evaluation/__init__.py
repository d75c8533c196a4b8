"""Judging clusterings: scores, choosing k and comparisons."""
