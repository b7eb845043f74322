"""Schemathesis makes requests from the OpenAPI document, and holds the replies to it."""

import sys
from pathlib import Path

from console import Site
from harness import TOKEN, run

CONFORMANCE = ["status_code", "content_type", "response_headers", "response_schema"]
CHECKS = ",".join(["not_a_server_error", *(f"{own}_conformance" for own in CONFORMANCE)])
# Whatever address it makes up, no message may go there.
HOOKS = """
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and "://" in str(case.body.get("url")):
        case.body["url"] = "http://127.0.0.1:1/"
"""
KNOWN = """
[parameters]
"query.station" = "east"
"query.quantity" = "h2s"
"query.group" = "fence"
"query.limit" = "california-h2s-1h"
"query.step" = "1h"
"""


def test_no_request_gets_a_server_error_or_an_undocumented_reply(server, tmp_path):
    Site(server)
    server.write("air,station=east h2s=14")
    server.post("installs", installs=[{"device": "SN-1", "station": "north"}])
    server.post("overlays", kind="maintenance", station="north", reason="Pump")
    server.post("gateways", name="mast")
    server.put("zones/works", name="Works", area=1, annual_limits={"h2s": 0.01})
    server.put("sources/pond", name="Pond", latitude=30, longitude=120, height=1, zone="works")
    server.put("targets/air", name="Air", kind="mean", quantity="h2s", goal=1)
    (tmp_path / "hooks.py").write_text(HOOKS)
    (tmp_path / "openapi.json").write_text(
        server.session.get(f"{server.url}/api/v1/openapi.json").text
    )
    options = [
        "--url",
        server.url,
        "--header",
        f"Authorization: Bearer {TOKEN}",
        "--checks",
        CHECKS,
        "--seed",
        1,
    ]
    # The stream never ends.
    options += ["--exclude-path", "/api/v1/stream", "--max-examples", 25, "--no-shrink"]
    program = Path(sys.executable).with_name("schemathesis")
    for known, phases in [
        (KNOWN, ["--phases", "fuzzing", "--include-method", "GET"]),
        ("", ["--phases", "coverage,fuzzing"]),
    ]:
        (tmp_path / "schemathesis.toml").write_text(f"hooks = 'hooks.py'\n{known}")
        done = run(program, "run", "openapi.json", *options, *phases, cwd=tmp_path, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
