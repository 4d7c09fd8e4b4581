"""What a run is. Each setting is declared once, here, and nothing here imports torch."""

from rdt.spec.methods import Method, find_method, load_spec, method_names
from rdt.spec.presets import Situation, resolve
from rdt.spec.run import ELEMENTS, MODES, PRESETS, SEEDS, Element, RunSpec

__all__ = [
    "ELEMENTS",
    "MODES",
    "PRESETS",
    "SEEDS",
    "Element",
    "Method",
    "RunSpec",
    "Situation",
    "find_method",
    "load_spec",
    "method_names",
    "resolve",
]
