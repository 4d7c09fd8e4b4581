"""The New experiment page."""
