import pytest

from rdt.events import Checkpointing, Report, Stage, Started
from workbench.runner.recorder import INTERVAL, Recorder, StoppedEarly


class World:
    def __init__(self):
        self.time, self.stop, self.batches, self.polls = 0.0, False, [], 0
        self.recorder = Recorder(self.batches.append, self.poll, lambda: self.time)

    def poll(self):
        self.polls += 1
        return self.stop


def report(step):
    return Report(step, 0.0, 1.0, {"loss": 1.0}, {})


def test_the_number_of_writes_follows_the_time_and_not_the_updates():
    world = World()
    world.recorder(Started(0, {}))
    for step in range(1, 1001):
        world.time += INTERVAL / 100
        world.recorder(report(step))
        assert not world.recorder.should_stop()
    world.recorder.flush()

    assert [event.step for batch in world.batches for event in batch] == list(range(1001))
    assert world.batches[1] == [report(1)]
    assert len(world.batches) <= 13
    assert world.polls <= 11


def test_all_is_written_before_a_checkpoint():
    world = World()
    for event in [Started(0, {}), report(1), report(2), report(3), Checkpointing(3)]:
        world.recorder(event)
    assert world.batches[-1] == [report(2), report(3), Checkpointing(3)]


def test_a_stop_interrupts_preparing_but_waits_for_training_to_save():
    preparing, training = World(), World()
    preparing.stop = training.stop = True
    with pytest.raises(StoppedEarly):
        preparing.recorder(Stage("training the attacker", 5, 100))
    training.recorder(Started(0, {}))
    assert training.recorder.should_stop()
