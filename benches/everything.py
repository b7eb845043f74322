"""Times every page, every route that reads, and the commands on stored data, on two sizes of site.

    AIRSHED_BINARY=target/release/airshed target/python/bin/python benches/everything.py [SEED]

Writes have their own benchmarks. A site has two years of hours, and then a week of minutes.
"""

import math
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "system-tests/outside"))
from harness import AIRSHED, ROOT, Api, Process, Server, run

DAY, SIZES = 86_400, [180, 1800]
SPREAD = {"voc": 0.05, "nh3": 0.06, "h2s": 0.004, "lel": 0.3, "temperature": 15, "battery": 12.6}
# What a route needs to answer at all. One that streams all time is asked for a day.
QUERIES = {
    "aggregates": "step=1d&quantity=h2s",
    "readings export": "station=s1&from={yesterday}",
    "explain": "station=s1&quantity=h2s&from={yesterday}&to={now}",
    "compliance": "limit=california-h2s-1h",
    "roses trend forecast": "station=s1&quantity=h2s",
    "event capacity quotas": "quantity=h2s",
    "station visit edit": "id=s1",
    "preview": "months=12",
    "complaint": "id=one",
}


def fill(server, stations, seed):
    dice, now, side = random.Random(seed), int(time.time()) // 60 * 60, math.isqrt(stations)
    for at in range(stations):
        place = {"latitude": 45 + at // side / 1000, "longitude": 10 + at % side / 700}
        server.put(f"stations/s{at}", **place)

    def moment():
        wind = f"wind_speed={dice.uniform(1, 6):.1f},wind_direction={dice.randrange(360)}"
        for at in range(stations):
            fields = (f"{name}={own * dice.uniform(0.9, 1.1):.3f}" for name, own in SPREAD.items())
            yield f"air,station=s{at} {','.join(fields)},{wind} @\n"

    moments = ["".join(moment()) for _ in range(50)]
    week = now // 3600 * 3600 - 7 * DAY
    times = [*range(week - 723 * DAY, week, 3600), *range(week, now, 60)]

    def send(start):
        lines = "".join(dice.choice(moments).replace("@", str(own)) for own in times[start:][:48])
        assert Api(server.url).write(lines).status_code == 204

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(send, range(0, len(times), 48)))
    place = {"latitude": 45.005, "longitude": 10.005}
    server.put("zones/one", name="Zone", area=2, annual_limits={"h2s": 0.01})
    server.put("sources/one", name="Source", height=2, zone="one", **place)
    server.put("targets/one", name="Target", kind="mean", quantity="h2s", goal=1)
    server.put("complaints/one", time=(now - DAY) * 1000, place="Lane", quantity="h2s", **place)
    time.sleep(10)


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def time_routes(server):
    stamps = {"now": time.time(), "yesterday": time.time() - DAY}
    stamps = {key: time.strftime("%FT%TZ", time.gmtime(own)) for key, own in stamps.items()}
    for line in (ROOT / "system-tests/routes.txt").read_text().splitlines():
        _, method, path, *_ = [*line.split(), "", "", ""]
        if method != "GET" or path.endswith(("stream", "backup")) or path.startswith("/static"):
            continue
        last = path.rpartition("/")[2]
        query = next((own for names, own in QUERIES.items() if last in names.split()), "")
        address = path.format(id="s1" if "stations" in path else "one", name="one")
        address = f"{server.url}{address}?{query.format(**stamps)}"
        began, reply = time.perf_counter(), server.session.get(address)
        if reply.ok:
            yield path, time.perf_counter() - began


def time_commands(server, folder):
    remote, local = ["--server", server.url], ["--data", server.data]
    month = time.strftime("%FT%TZ", time.gmtime(time.time() - 30 * DAY))
    table, backup = folder / "h2s.csv", folder / "site.backup"
    for name, *options in [
        ("export", "--quantity", "h2s", "--from", month, "--format", "csv", "-o", table, *remote),
        ("import", table, *remote),
        ("report", "monthly", "-o", folder / "report.xlsx", *remote),
        ("backup", backup, *remote),
        ("restore", backup, "--data", folder / "restored"),
        ("verify", *local),
        ("compact", *local),
    ]:
        if name == "verify":
            yield "stopping", seconds(server.process.stop)
        yield f"airshed {name}", seconds(run, AIRSHED, name, *options)
    yield "airshed serve", seconds(server.start_again)


def measure(stations, seed):
    processes = []
    with tempfile.TemporaryDirectory() as name:

        def start(*command):
            processes.append(Process(command, Path(name) / f"{len(processes)}.log"))
            return processes[-1]

        try:
            server = Server(start, Path(name))
            fill(server, stations, seed)
            return dict([*time_routes(server), *time_commands(server, Path(name))])
        finally:
            for own in processes:
                own.kill()


if __name__ == "__main__":
    small, large = (measure(own, int(sys.argv[1]) if sys.argv[1:] else 1) for own in SIZES)
    print(f"seconds at {SIZES[0]} and {SIZES[1]} stations, and their ratio")
    for name in sorted(small, key=lambda own: -large.get(own, math.inf)):
        slow = large.get(name, math.nan)
        print(f"{small[name]:8.3f} {slow:8.3f} {slow / small[name]:6.1f}  {name}")
