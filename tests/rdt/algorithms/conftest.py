import pytest

from rdt.algorithms import layers


@pytest.fixture(autouse=True)
def _large_products_go_to_onednn(monkeypatch):
    """So that both routes are tested on every processor."""
    monkeypatch.setattr(layers, "ONEDNN_PAYS_FROM", 2_000_000)
