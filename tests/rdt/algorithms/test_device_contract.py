"""What a GPU asks of every update, checked without one.

The meta device has no values, so it stands in for a GPU. By itself it lets some mistakes pass, such
as indexing with a CPU tensor, so a dispatch mode watches every operation too.
"""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rdt.algorithms.device_data import DeviceData
from rdt.spec import find_method
from rdt.spec.methods import BUILT_IN
from rdt.stepper import Stepper
from rdt.units import Units
from tests.logs import made_up_log, tiny_spec

aten = torch.ops.aten
READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXING = {aten.index, aten.index_put, aten.index_put_}


class StaysOnDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if operation.overloadpacket in INDEXING:  # only a mask's result depends on its values
            masked = any(index is not None and index.dtype == torch.bool for index in args[1])
            assert not masked, f"{operation} reads a mask back to the host"
        else:
            assert not READS_VALUES & set(operation.tags), f"{operation} reads back to the host"
        assert kwargs.get("device", torch.device("meta")).type == "meta", f"{operation} leaves"
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        assert all(tensor.is_meta for tensor in tensors), f"{operation} mixes devices"
        if operation.overloadpacket is aten._fused_adamw_:  # in place, and has no meta kernel
            return None
        return operation(*args, **kwargs)


def stepper_on_meta(algo, monkeypatch, discrete=False):
    # Setting a learner up may read values, and meta tensors have none to give.
    monkeypatch.setattr(torch.Tensor, "__float__", lambda tensor: 1.0)
    data = made_up_log(discrete=discrete)
    spec = tiny_spec(data, algo=algo, steps=1000)
    resident = DeviceData(data, Units.of(data), torch.device("meta"))
    learner = find_method(algo).learner_class()(spec, resident, torch.bfloat16)
    monkeypatch.undo()
    return Stepper(learner)


@pytest.mark.parametrize(
    ("algo", "discrete"),
    [(name, False) for name in BUILT_IN] + [(n, True) for n in BUILT_IN if BUILT_IN[n].discrete],
)
def test_an_update_reads_nothing_back_and_never_mixes_devices(algo, discrete, monkeypatch):
    stepper = stepper_on_meta(algo, monkeypatch, discrete)
    a_step_of_each_phase = {stepper.learner.phase(step): step for step in range(1, 1001)}
    with StaysOnDevice():
        for step in a_step_of_each_phase.values():
            stepper.update(step)
    assert stepper.names


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda rows: rows[: int(rows.max())], "reads back"),
        (lambda rows: rows[rows > 0], "reads a mask"),
        (lambda rows: rows.cpu(), "leaves"),
        (lambda rows: rows[torch.from_numpy(ORDER)], "mixes devices"),
        (lambda rows: rows + ZERO, "mixes devices"),
    ],
)
def test_a_planted_mistake_is_caught(mistake, complaint, monkeypatch):
    stepper = stepper_on_meta("rdt", monkeypatch)
    data = stepper.learner.data
    draw_rows = data.draw_rows
    data.draw_rows = lambda count: mistake(draw_rows(count))
    with pytest.raises(AssertionError, match=complaint), StaysOnDevice():
        stepper.update(1)


ORDER = torch.arange(8).numpy()
ZERO = torch.tensor(0)
