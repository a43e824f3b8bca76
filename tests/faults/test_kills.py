"""`kill -9` under load."""

import os
import random
import signal
import time

from support.traffic import SETTINGS, Traffic

KILLS = int(os.environ.get("TOCSIN_TEST_KILLS", 10))


def test_nothing_accepted_is_lost_however_often_the_process_is_killed(serve, receiver):
    server, chance = serve(**SETTINGS), random.Random(1)
    with Traffic(server, receiver) as traffic:
        for _ in range(KILLS):
            # Some kills come while the last one's interrupted attempts are being taken up.
            traffic.advance(chance.choice([0, 10, 20, 40]))
            time.sleep(chance.random() / 20)
            assert server.stop(signal.SIGKILL) == -signal.SIGKILL
            server.start()
        traffic.advance(10)
    print(f"{KILLS} kills:", traffic.assert_nothing_lost())
