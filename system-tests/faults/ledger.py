"""Writers, readers and a subscriber that keep account of what the cluster has promised.

Each station gets the numbers from 0 up, as its value and its second. A batch is sent until it is
acknowledged, so whatever is stored must be all the numbers below some point.
"""

import json
import random
import threading
import time

import requests
from harness import Api

START = 1_767_225_600


class Ledger:
    def __init__(self, urls, seed):
        self.urls, self.stopping, self.faults = list(urls), False, []
        self.quick = [f"quick-{n}" for n in range(12)]
        self.bulky = [f"bulky-{n}" for n in range(6)]
        self.acknowledged = dict.fromkeys(self.quick + self.bulky, 0)
        # A reading that a query has shown must never vanish either.
        self.shown = dict(self.acknowledged)
        self.acknowledged_at = {station: [] for station in self.quick}
        self.reads, self.events, self.resets = 0, 0, 0
        self.lock, self.timed_out = threading.Lock(), {}
        jobs = [(self.write, station) for station in self.acknowledged]
        jobs += [(self.read, n) for n in range(4)] + [(self.follow, None)]
        self.threads = [
            threading.Thread(target=self.run, args=(job, name, f"{seed} {name}"), daemon=True)
            for job, name in jobs
        ]
        for thread in self.threads:
            thread.start()

    def run(self, job, name, seed):
        try:
            job(name, random.Random(seed), Api("").session)
        except Exception as error:
            self.faults.append(f"{job.__name__} {name}: {error!r}")

    def write(self, station, chance, session):
        while not self.stopping:
            first = self.acknowledged[station]
            count = 1 if station in self.quick else chance.randint(1, 150)
            # Noise fills the heads, so that they are sealed.
            noise = "" if station in self.quick else "".join(f",n{n}={{}}" for n in range(8))
            line = f"air,station={station} co={{}}{noise} {{}}\n"
            values = lambda: [chance.random() for _ in range(noise.count("{"))]  # noqa: B023, E731
            lines = "".join(
                line.format(n, *values(), START + n) for n in range(first, first + count)
            )
            while not self.post(session, self.choose(chance), lines):
                time.sleep(0.05)
            self.acknowledged[station] = first + count
            self.acknowledged_at.get(station, []).append(time.monotonic())
            time.sleep(0.1 if station in self.quick else chance.uniform(0, 1))

    def choose(self, chance):
        """Writers pass over a node that has just kept them waiting. Readers try them all."""
        prompt = [url for url in self.urls if self.timed_out.get(url, 0) < time.monotonic() - 8]
        return chance.choice(prompt or self.urls)

    def post(self, session, url, lines):
        try:
            reply = session.post(f"{url}/write?precision=s", data=lines, timeout=(0.5, 5.5))
        except requests.ReadTimeout:
            self.timed_out[url] = time.monotonic()
            return False
        except requests.RequestException:
            return False
        assert reply.status_code in (204, 429, 503), reply.text
        return reply.status_code == 204

    def read(self, _, chance, session):
        while not self.stopping:
            time.sleep(0.05)
            one = [chance.choice(list(self.shown))]
            stations = chance.choice([one, one, one, list(self.shown)])
            floor = {s: max(self.acknowledged[s], self.shown[s]) for s in stations}
            route = chance.choice(["latest?", "aggregates?step=1y&stats=count,max&"])
            try:
                url = f"{chance.choice(self.urls)}/api/v1/{route}quantity=co"
                reply = session.get(url, params={"station": stations}, timeout=(0.5, 1))
            except requests.RequestException:
                continue
            assert reply.status_code in (200, 429, 503), reply.text
            if reply.status_code == 200:
                self.check({series["station"]: series for series in reply.json()["series"]}, floor)

    def check(self, found, floor):
        for station, least in floor.items():
            series = found.get(station, {"value": [-1]})
            count = series.get("max", series.get("value"))[0] + 1
            assert count >= least, f"{station} went back from {least} readings to {count}"
            assert series.get("count", [count]) == [count], f"lost or doubled: {series}"
            with self.lock:
                self.shown[station] = max(self.shown[station], count)
        self.reads += 1

    def follow(self, _, chance, session):
        """Unless it is told of a reset, it must see each number once, and in order."""
        position, last = {}, {}
        while not self.stopping:
            url = f"{chance.choice(self.urls)}/api/v1/stream?quantity=co"
            try:
                with session.get(url, headers=position, stream=True, timeout=(0.5, 15)) as reply:
                    event = {}
                    for line in reply.iter_lines(None, decode_unicode=False) if reply.ok else []:
                        name, _, value = line.decode().partition(": ")
                        event[name] = value
                        if not line and "id" in event:
                            position = {"Last-Event-ID": event["id"]}
                            self.take_event(event, last)
                            event = {}
                        if self.stopping:
                            return
            except requests.RequestException:
                pass
            time.sleep(0.1)

    def take_event(self, event, last):
        if event["event"] == "reset":
            self.resets += 1
            last.clear()
        for series in json.loads(event["data"]).get("series", []):
            for value in series["value"]:
                expected = last.get(series["station"], value - 1) + 1
                assert value == expected, f"{series['station']}: {value} came for {expected}"
                last[series["station"]] = value
            self.events += 1

    def have_written_since(self, moment, stations=None):
        assert not self.faults, self.faults
        times = (self.acknowledged_at[station] for station in stations or self.quick)
        return all(own and own[-1] > moment for own in times)

    def longest_pause(self, stations, since):
        """Its length, and when it ended."""
        own = (self.acknowledged_at[station] for station in stations)
        pairs = (pair for times in own for pair in zip(times, times[1:], strict=False))
        return max((after - before, after) for before, after in pairs if after > since)

    def settle(self):
        self.stopping = True
        for thread in self.threads:
            thread.join(60)
        assert not self.faults, self.faults
        api = Api(self.urls[0])
        for station, count in self.acknowledged.items():
            series = api.series("readings", station=station, quantity="co")
            assert series["value"] == [*range(count)], station
            assert series["time"] == [1000 * (START + n) for n in range(count)], station
        assert api.get("refusals")["refusals"] == []
        assert self.reads > 0 and self.events > 0
