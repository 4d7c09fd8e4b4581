"""The dispatcher and its tasks, with Ray played by the test, so that it can go wrong on cue."""

import errno
import re
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest
import ray
from ray import exceptions

import rdt
from rdt import training
from rdt.events import Report, Stage
from rdt.planning import plan_for, plan_run
from rdt.spec import method_names
from tests.logs import made_up_log
from workbench import runner
from workbench.runner import Destination, liveness, recorder
from workbench.runner.cluster import dispatcher, errand, task
from workbench.runner.cluster.backlog import FEWEST_AHEAD, Demand
from workbench.runner.cluster.messages import Begin, Progress
from workbench.runner.cluster.post import Letter
from workbench.runner.failures import DISK_FULL, OUT_OF_MEMORY

AUTO = Destination("auto")
CPU_NODE, GPU_NODE = {"CPU": 4.0}, {"CPU": 2.0, "GPU": 1.0}


def done(value):
    future = Future()
    future.set_result(value)
    return future


@dataclass
class Task:
    options: dict
    ticket: tuple
    source: object
    result: Future = field(default_factory=Future)
    cancelled: bool = False

    def future(self):
        return self.result


class PowerCut(BaseException):
    pass


class PlayedRay:
    def __init__(self, store, monkeypatch, folders):
        self.store, self.folders, self.tasks, self.nodes = store, folders, [], [CPU_NODE]

        def options(**chosen):
            def remote(post, ticket, source):
                self.tasks.append(Task(chosen, ticket, source.future().result()))
                return self.tasks[-1]

            return SimpleNamespace(remote=remote)

        def nodes():
            return [{"Alive": True, "Resources": node} for node in self.nodes]

        post = SimpleNamespace(exchange=SimpleNamespace(remote=lambda *_: []))
        monkeypatch.setattr(dispatcher, "open_post", lambda: post)
        monkeypatch.setattr(liveness, "wake_dispatcher", lambda *_: None)
        for function in ("on_cpu", "on_gpu"):
            monkeypatch.setattr(task, function, SimpleNamespace(options=options))
        monkeypatch.setattr(ray, "get", lambda value: value)
        monkeypatch.setattr(ray, "put", lambda value: SimpleNamespace(future=lambda: done(value)))
        monkeypatch.setattr(ray, "nodes", nodes)
        monkeypatch.setattr(ray, "cancel", lambda sent, **_: setattr(sent, "cancelled", True))
        self.dispatcher = dispatcher.Dispatcher(store, AUTO.address)

    def queue(self, choices, destination=AUTO):
        ids = runner.sweep(self.store, runner.Study("", choices), destination=destination).ids
        self.dispatcher.tick()
        return ids

    def say(self, sent, message):
        return self.dispatcher.answer(Letter(0, sent.ticket, message))

    def begin(self, sent):
        return self.say(sent, Begin("far", 1, "cpu"))

    def fail(self, sent, error):
        sent.result.set_exception(error)
        self.dispatcher.tick()

    def carry_out(self, sent, dies=lambda event: False):
        """The task's real work, on a node with nothing on its disk."""
        dead = False

        def send(message):
            nonlocal dead
            if dead:
                raise PowerCut
            dead = any(map(dies, getattr(message, "events", ())))
            return done(self.say(sent, message))

        try:
            ending = task.carry_out(send, sent.source, "cpu", self.folders.mktemp("node"))
        except PowerCut:
            self.fail(sent, exceptions.NodeDiedError("gone"))
        else:
            sent.result.set_result(ending)
            self.dispatcher.tick()
        return self.store.run(sent.ticket.run_id)


@pytest.fixture
def played(store, no_scheduler, monkeypatch, tmp_path_factory):
    played = PlayedRay(store, monkeypatch, tmp_path_factory)
    yield played
    for each in played.dispatcher.errands.values():
        each.close()


def test_an_attacker_cut_short_goes_on_elsewhere_to_the_same_bits(
    played, store, tiny, monkeypatch, tmp_path
):
    choices = tiny | {"algo": "dt", "corrupt": "action:adversarial", "attacker_steps": 6}
    played.queue(choices)
    with monkeypatch.context() as patch:
        patch.setattr(recorder, "INTERVAL", 0)
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        cut = played.carry_out(played.tasks[0], Stage("training the attacker", 4, 6).__eq__)
    assert cut.status == "queued"

    stages = []
    run = played.carry_out(played.tasks[1], stages.append)
    assert run.status == "finished"
    assert next(each.done for each in stages if each.name == "training the attacker") == 3

    kept = sorted(path.name for path in (store.home / "cache" / "attacks").glob("*.safetensors"))
    monkeypatch.setenv("RDT_CACHE", str(tmp_path / "another cache"))
    expected = training.run(plan_run(choices).spec)
    assert run.action_error == expected.outcomes[0].action_error
    assert kept == sorted(path.name for path in tmp_path.glob("another*/attacks/*.safetensors"))


def test_an_attempt_that_was_given_up_can_write_nothing(played, store, tiny):
    [run_id] = played.queue(tiny)
    played.begin(zombie := played.tasks[0])
    played.fail(zombie, exceptions.NodeDiedError("cut off"))
    assert played.begin(played.tasks[1])
    late = Progress([Report(1, 1.0, 1.0, {"loss": 1.0}, {})], files={"checkpoint.safetensors": b""})
    assert played.say(zombie, late) is None
    assert store.metrics(run_id) == {}
    assert not (store.folder(run_id) / "checkpoint.safetensors").exists()


def test_a_run_that_keeps_dying_is_lost_unless_it_gets_further(played, store, tiny):
    [run_id], states = played.queue(tiny), []
    for saves in (False, False, True, False, False):
        played.begin(played.tasks[-1])
        played.say(played.tasks[-1], Progress([], files={"some.safetensors": b""} if saves else {}))
        played.fail(played.tasks[-1], exceptions.WorkerCrashedError())
        states.append(store.run(run_id).status)
    assert states == ["queued"] * 4 + ["lost"]
    assert "died 3 times" in store.run(run_id).error


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        (exceptions.OutOfMemoryError("killed"), OUT_OF_MEMORY),
        (exceptions.RaySystemError("No module named 'workbench'"), "No module named 'workbench'"),
    ],
)
def test_rays_own_faults_fail_the_run_with_a_reason(played, store, tiny, error, reason):
    [run_id] = played.queue(tiny)
    played.fail(played.tasks[0], error)
    assert store.run(run_id).status == "failed"
    assert reason in store.run(run_id).error


def test_a_full_disk_here_fails_the_run_and_ends_its_task(played, store, tiny, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    [run_id] = played.queue(tiny)
    played.begin(sent := played.tasks[0])
    monkeypatch.setattr(errand, "unpack", full)
    assert played.say(sent, Progress([])) is None
    assert (store.run(run_id).error, sent.cancelled) == (DISK_FULL, True)


def test_a_damaged_checkpoint_is_named_where_the_user_can_find_it(played, store, tiny):
    [run_id] = played.queue(tiny)
    store.folder(run_id).mkdir(parents=True)
    (checkpoint := store.folder(run_id) / "checkpoint.safetensors").write_bytes(b"half")
    assert f"The checkpoint {checkpoint} is damaged" in played.carry_out(played.tasks[0]).error


def test_a_dataset_that_changed_is_not_shipped(played, store, tiny):
    [run_id] = runner.sweep(store, runner.Study("", tiny), destination=AUTO).ids
    rdt.save_dataset(made_up_log(), tiny["dataset"], force=True)
    played.dispatcher.tick()
    assert "has changed since run 1" in store.run(run_id).error
    assert played.tasks == []


def test_a_node_with_another_revision_of_the_method_refuses(played, tiny, monkeypatch):
    played.queue(tiny | {"algo": "dt"})
    newer = replace(rdt.spec.find_method("dt"), revision=99)
    monkeypatch.setattr("rdt.planning.find_method", lambda name: newer)
    assert "another revision of dt" in played.carry_out(played.tasks[0]).error


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_a_node_with_the_same_packages_finds_the_same_identity(preset):
    data = made_up_log()
    for algo in method_names():
        plan = plan_for(data, {"dataset": "x", "algo": algo, "preset": preset, "fraction": 0.5})
        assert plan_for(data, plan.spec.model_dump(mode="json")).identity == plan.identity


def test_runs_stopped_or_moved_before_they_begin_never_do(played, store, tiny):
    played.queue(tiny | {"seed": [0, 1]})
    runner.stop(store, [1])
    assert played.begin(played.tasks[0]) is None
    played.queue(tiny | {"seed": 1}, Destination())
    assert [sent.cancelled for sent in played.tasks] == [True, True]
    assert [(run.status, run.cluster) for run in store.runs()] == [
        ("stopped", "auto"),
        ("queued", None),
    ]

    runner.resume(store, [1])
    played.dispatcher.tick()
    assert played.begin(played.tasks[2])
    assert (store.run(1).status, store.run(1).node) == ("running", "far")


def test_only_a_few_tasks_wait_in_ray_and_those_for_a_gpu_hold_up_no_others(
    played, store, tiny, cli
):
    played.queue(tiny | {"seed": "0-19", "device": "cuda"}, Destination("auto", 0.1))
    played.queue(tiny | {"seed": "20-39"})
    order = [*range(1, 1 + FEWEST_AHEAD), *range(21, 21 + FEWEST_AHEAD)]
    assert [sent.ticket.run_id for sent in played.tasks] == order
    assert {sent.options["num_gpus"] for sent in played.tasks[:FEWEST_AHEAD]} == {0.1}
    told = cli("runs", "wait", "--timeout", 0).err
    assert len(re.findall("waiting for a node with a GPU", told)) == 1

    played.begin(played.tasks[-1])
    played.dispatcher.tick()
    assert [sent.ticket.run_id for sent in played.tasks] == [*order, order[-1] + 1]


@pytest.mark.parametrize(
    ("device", "threads", "nodes", "needs"),
    [
        ("auto", 1, [CPU_NODE], (1, 0)),
        ("auto", 1, [CPU_NODE, GPU_NODE], (1, 0.25)),
        ("auto", 1, [CPU_NODE, {"GPU": 1.0}], (1, 0)),  # a laptop that joined with no cores
        ("cpu", 3, [CPU_NODE, GPU_NODE], (3, 0)),
        ("cpu", 64, [CPU_NODE, GPU_NODE], (4, 0)),
        ("cuda", 64, [CPU_NODE, GPU_NODE], (2, 0.25)),
        ("cuda", 2, [{}], (2, 0.25)),
    ],
)
def test_what_a_run_asks_of_a_node(device, threads, nodes, needs):
    assert Demand(device, threads, 0.25).resources(nodes) == needs
