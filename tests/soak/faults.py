"""Kills and pauses, one after another. The seed fixes their order, victims and lengths.

A restart would hide a leak, so one zone is *spared*: its daemons are paused, but killed only by
`kill_everything`.
"""

import random
import time
from collections import Counter
from datetime import UTC, datetime

ZONES = "abc"
# Most outages end around an election. The longest outrun the WAL, and end in a copy.
OUTAGE_S_MEAN = 2
OUTAGE_S_MAX = 12
CALM_S_MAX = 1.5


class Faults:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.rng = random.Random(seed)
        self.spared_zone = self.rng.choice(ZONES)
        self.spared = cluster.names(az=self.spared_zone)
        self.counts = Counter()

    def one_of_each(self):
        """Injects and heals each kind of fault, and yields in the calm after each."""
        everyone, choice = self.cluster.names(), self.rng.choice
        mortals = [name for name in everyone if name not in self.spared]
        mortal_zones = ZONES.replace(self.spared_zone, "")
        faults = [
            ("daemon killed", self._kill, [choice(mortals)]),
            ("daemon paused", self._pause, [choice(everyone)]),
            ("zone killed", self._kill, self.cluster.names(az=choice(mortal_zones))),
            ("zone paused", self._pause, self.cluster.names(az=choice(ZONES))),
        ]
        self.rng.shuffle(faults)
        for fault in faults:
            self._inject(*fault)
            yield

    def kill_everything(self):
        self._inject("everything killed", self._kill, self.cluster.names())

    def _inject(self, kind, act, victims):
        outage_s = min(self.rng.expovariate(1 / OUTAGE_S_MEAN), OUTAGE_S_MAX)
        with open(self.cluster.folder / "faults.log", "a") as log:
            print(
                datetime.now(UTC).isoformat(), f"{kind} for {outage_s:.1f} s:", *victims, file=log
            )
        self.counts[kind] += 1
        act(victims, outage_s)
        time.sleep(self.rng.uniform(0, CALM_S_MAX))

    def _kill(self, victims, outage_s):
        self.cluster.kill(*victims)
        time.sleep(outage_s)
        self.cluster.revive(*victims)

    def _pause(self, victims, outage_s):
        with self.cluster.frozen(*victims):
            time.sleep(outage_s)
