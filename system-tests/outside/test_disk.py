"""What the system's own tools see of Airshed's use of the disk."""

import os
import re
import signal
from pathlib import Path

import pytest
from harness import TOKEN, Server, eventually, run

START = 1_767_225_600


def test_the_sync_comes_before_each_acknowledgement(start, tmp_path):
    trace = tmp_path / "trace"
    calls = "trace=fsync,fdatasync,pwrite64,write,writev,sendto"
    server = Server(start, tmp_path, ["strace", "-f", "-y", "-x", "-e", calls, "-o", trace])
    tracer = server.process.popen.pid
    traced = int(Path(f"/proc/{tracer}/task/{tracer}/children").read_text())
    try:
        for second in range(5):
            assert server.write(f"air,station=a nh3=1 {START + second}").status_code == 204
        login = ["-h", "127.0.0.1", "-p", server.mqtt, "-u", "any", "-P", TOKEN]
        run("mosquitto_pub", *login, "-q", 1, "-t", "airshed/a", "-m", '{"h2s": 1}')
    finally:
        os.kill(traced, signal.SIGTERM)
    server.process.popen.wait(60)

    def steps(file, acknowledgement):
        """w for a write to the file, s for the end of its sync, A for an acknowledgement."""
        found, syncing = "", set()
        for line in trace.read_text().splitlines():
            thread = line.split()[0]
            if "sync(" in line and file in line:
                syncing.add(thread)
            if thread in syncing and line.endswith("= 0"):
                syncing.remove(thread)
                found += "s"
            found += "w" * ("pwrite64(" in line and file in line) + "A" * (acknowledgement in line)
        return found

    assert len(re.findall("wsA", steps("shard-0.db-wal", "HTTP/1.1 204"))) == 5
    assert steps(".spool", r"\x40\x02\x00\x01") == "wsA"


def test_a_full_disk_gives_503_and_loses_nothing(start, tmp_path):
    private_mounts = ["unshare", "--map-root-user", "--mount"]
    if run(*private_mounts, "true", check=False).returncode:
        pytest.skip("not run: this system does not let a test mount a small file system")
    (tmp_path / "data").mkdir()
    mount = 'mount -t tmpfs -o size=24m tmpfs "$0" && exec "$@"'
    server = Server(start, tmp_path, [*private_mounts, "sh", "-c", mount, tmp_path / "data"])
    filler = Path(f"/proc/{server.process.popen.pid}/root{tmp_path}/data/filler")

    def batch(number):
        seconds = range(number * 2000, number * 2000 + 2000)
        lines = (f"air,station=a nh3={n},noise={n**0.5} {START + n}\n" for n in seconds)
        return server.write("".join(lines))

    for number in range(20):
        assert batch(number).status_code == 204
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(24 << 20))
    while (reply := batch(number + 1)).status_code == 204:
        number += 1
    assert reply.status_code == 503
    assert "disk is full" in reply.json()["message"] and reply.headers["Retry-After"]
    assert server.values("a", "nh3") == [*range((number + 1) * 2000)]

    filler.unlink()
    eventually("room again", lambda: batch(number + 1).status_code == 204)
    assert server.values("a", "nh3") == [*range((number + 2) * 2000)]
