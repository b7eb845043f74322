"""A single machine's install, which the cluster adopts and must then keep through everything."""

import random

from harness import AIRSHED, Api, Process, Server, run

STATIONS = [f"old-{n}" for n in range(200)]
START = 1_750_000_000


class History:
    def __init__(self, folder):
        folder.mkdir()
        server = Server(lambda *command: Process(command, folder / "log"), folder)
        chance, self.data, self.settings = random.Random(1), server.data, folder / "airshed.toml"
        for first in range(0, 600, 200):
            lines = (
                f"air,station={station} h2s={chance.random():.3f} {START + 60 * minute}\n"
                for minute in range(first, first + 200)
                for station in STATIONS
            )
            assert server.write("".join(lines)).status_code == 204
        self.token = server.post("tokens", name="script", role="viewer")["token"]
        assert server.session.put(f"{server.url}/api/v1/stations/old-1", json={"name": "北门"}).ok
        assert server.session.patch(
            f"{server.url}/api/v1/settings", json={"site": {"name": "Works"}}
        ).ok
        self.settings.write_text("[site]\nname = 'Overruled'\ntime_zone = 'Asia/Shanghai'")
        self.answers, self.audit = self.ask(server), server.get("audit")
        # So that some of it is only in the journal.
        server.process.kill()

    def ask(self, api):
        api = Api(api.url)
        api.session.headers["Authorization"] = f"Bearer {self.token}"
        hours = api.get("aggregates", quantity="h2s", step="1h", tz="UTC")
        return api.get("readings", quantity="h2s"), hours, api.get("stations/old-1")

    def move_into(self, bed):
        adopt = ["adopt", "--data", self.data, "--settings", self.settings]
        assert "all 120000 readings of 200 stations" in bed.operate(*adopt).stdout
        assert "holds readings already" in bed.operate(*adopt, check=False).stderr
        run(AIRSHED, "verify", "--data", self.data)
        api = Api(bed.urls["web-1"])
        site, (entries,), (old,) = (
            api.get("settings")["site"],
            api.get("audit").values(),
            self.audit.values(),
        )
        assert (site["name"], site["time_zone"], entries[1:]) == ("Works", "Asia/Shanghai", old)
        self.check(bed)

    def check(self, bed):
        assert self.ask(Api(bed.urls["web-1"])) == self.answers
