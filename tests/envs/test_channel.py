"""Turns between two ends, whether the listener is polling, asleep or just dropping off."""

import random
import threading
import time

import pytest

from rlgraph.training.drivers.channel import Channel


@pytest.mark.parametrize("patience", [0.0, 0.0003, 5.0])
def test_every_message_arrives_once_and_in_order(patience):
    rng = random.Random(0)
    script = [rng.choice([b"", b"", b"%d" % i, b"long" * 100_000]) for i in range(300)]
    pauses = [rng.choice([0, 0.0002, 0.0005]) for _ in script]
    heard = []

    def converse(channel, first):
        for turn, (message, pause) in enumerate(zip(script, pauses, strict=True)):
            if turn % 2 == first:
                time.sleep(pause)
                channel.send(message)
            else:
                heard.append(channel.receive())

    listener, speaker = Channel.pair(patience)
    other = threading.Thread(target=converse, args=(speaker, 0), daemon=True)
    other.start()
    converse(listener, 1)
    other.join()
    assert heard == script


@pytest.mark.parametrize("half_way", [False, True])
def test_the_other_ends_death_is_an_error(half_way):
    ours, theirs = Channel.pair(0.001)
    if half_way:
        assert theirs.other.watched.acquire(False)
    theirs.pipe.close()
    with pytest.raises((EOFError, ConnectionError)):
        ours.receive()
