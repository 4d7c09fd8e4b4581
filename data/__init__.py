"""Starter datasets, presets, studies and published scores, installed as `rdt_data`."""
