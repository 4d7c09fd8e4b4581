"""Finding GPUs and sharing out slots, on a made-up machine."""

import sys
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rdt.errors import InputError
from workbench import runner
from workbench.runner import devices
from workbench.runner.slots import Capacity, assign, capacity

GIB = 2**30
BOTH = ["cuda:0", "cuda:1"]


@pytest.fixture
def machine(monkeypatch):
    """Twelve cores and three GPUs, the last of them small and silent about its load."""

    class NVMLError(Exception):
        pass

    def utilisation(handle):
        if handle == 2:
            raise NVMLError
        return SimpleNamespace(gpu=25)

    uuids = ["GPU-aa1", "GPU-aa2", "GPU-bb3"]
    driver = SimpleNamespace(
        NVMLError=NVMLError,
        nvmlInit=lambda: None,
        nvmlDeviceGetCount=lambda: 3,
        nvmlDeviceGetHandleByIndex=int,
        nvmlDeviceGetHandleByUUID=uuids.index,
        nvmlDeviceGetUUID=uuids.__getitem__,
        nvmlDeviceGetName=lambda _: "Card",
        nvmlDeviceGetMemoryInfo=lambda n: SimpleNamespace(total=(80, 80, 4)[n] * GIB, used=GIB),
        nvmlDeviceGetUtilizationRates=utilisation,
    )
    monkeypatch.setitem(sys.modules, "pynvml", driver)
    monkeypatch.setattr(devices, "torch_has_cuda", lambda: True)
    monkeypatch.setattr(devices, "cores", lambda: 12)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices.gpus.cache_clear()
    yield
    devices.gpus.cache_clear()


@pytest.mark.parametrize(
    ("setting", "visible"),
    [
        (None, ["cuda:0", "cuda:1", "cuda:2"]),
        ("", []),
        ("-1", []),
        ("2, 0", ["cuda:2", "cuda:0"]),
        ("1,7,0", ["cuda:1"]),
        ("GPU-bb,GPU-aa2", ["cuda:2", "cuda:1"]),
        ("GPU-aa", []),
        ("MIG-cc", ["MIG-cc"]),
    ],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(machine, monkeypatch, setting, visible):
    if setting is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    assert devices.visible_gpus() == visible


def test_a_cpu_only_torch_sees_none_of_the_gpus(machine, monkeypatch):
    monkeypatch.setattr(devices, "torch_has_cuda", lambda: False)
    assert devices.device_choices() == ["auto", "cpu"]
    with pytest.raises(InputError, match="CPU-only build"):
        devices.check_device("cuda")


def test_the_build_is_read_as_torch_reports_it():
    assert devices.torch_has_cuda() == (torch.version.cuda is not None)


def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "CPU_QUOTA", tmp_path / "cpu.max")
    unlimited = devices.cores()
    devices.CPU_QUOTA.write_text("max 100000\n")
    assert devices.cores() == unlimited
    devices.CPU_QUOTA.write_text("50000 100000\n")
    assert devices.cores() == 1


def test_gpus_share_the_cores_as_far_as_their_memory_allows(machine, store):
    assert capacity(store).defaults == {"cpu": 12, "cuda:0": 4, "cuda:1": 4, "cuda:2": 2}
    runner.set_slots(store, "cuda:1", 9)
    loads = [(one.slots, one.default, one.busy) for one in runner.device_loads(store)[1:]]
    assert loads == [(4, True, 0.25), (9, False, 0.25), (2, True, None)]


def wish(device="auto", gpus=(), threads=1, on=None, step=0):
    spec = {"device": device, "threads": threads}
    return SimpleNamespace(spec=spec, launch={"gpus": list(gpus)}, device=on, step=step)


def placed(queued, running=(), **chosen):
    room = Capacity(4, {"cpu": 4, "cuda:0": 2, "cuda:1": 2}, chosen)
    return [device for _, device in assign(queued, list(running), room)]


def test_one_run_for_each_core_is_spread_over_the_gpus():
    assert placed([wish(gpus=BOTH)] * 9) == BOTH * 2
    assert placed([wish()] * 9) == ["cpu"] * 4
    assert placed([wish()] * 9, running=[wish(on="cuda:0")]) == ["cpu"] * 3


def test_a_run_goes_only_to_gpus_that_it_can_see():
    queued = [wish(gpus=["cuda:1"])] * 3 + [wish("cuda:1", gpus=["cuda:1", "cuda:0"])]
    assert placed(queued) == ["cuda:1", "cuda:1", "cuda:0"]


def test_slots_that_the_user_set_overrule_the_cores():
    assert placed([wish()] * 9, cpu=6) == ["cpu"] * 6
    assert placed([wish(), wish(gpus=BOTH)], cpu=0) == ["cuda:0"]


def test_a_wide_run_is_neither_starved_nor_stuck():
    assert placed([wish(threads=4), wish()], running=[wish(on="cpu")]) == []
    assert placed([wish(threads=64), wish()]) == ["cpu"]


def test_a_run_that_began_on_the_cpu_resumes_there():
    assert placed([wish(gpus=BOTH, on="cpu", step=10)]) == ["cpu"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(st.tuples(st.lists(st.sampled_from(BOTH), unique=True), st.integers(1, 4)), min_size=1)
)
def test_some_run_always_starts_and_nothing_is_overbooked(wishes):
    room = Capacity(4, {"cpu": 4, "cuda:0": 2, "cuda:1": 2}, {})
    started = list(assign([wish(gpus=gpus, threads=n) for gpus, n in wishes], [], room))
    assert 1 <= sum(run.spec["threads"] for run, _ in started) <= 4
    assert all(device in (run.launch["gpus"] or ["cpu"]) for run, device in started)
    assert all(n <= room.slots(name) for name, n in Counter(d for _, d in started).items())
