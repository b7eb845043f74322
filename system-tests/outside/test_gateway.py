"""A gateway beside other programs, and run from the browser."""

import sqlite3
import sys
from pathlib import Path

from harness import GATEWAY, ROOT, eventually, free_port, is_listening, publish, run
from playwright.sync_api import expect
from pymodbus.client import ModbusTcpClient


def listener(port):
    return f"[mqtt]\nlisten = '127.0.0.1:{port}'\nallow_anonymous = true\n"


def test_a_threshold_sets_a_coil_with_the_server_down(server, start):
    relay, mqtt = free_port(), free_port()
    device = [sys.executable, Path(__file__).with_name("pymodbus_device.py"), "socket", relay]
    server.process.kill()
    server.gateway(f"""{listener(mqtt)}
        [[tcp]]
        address = '127.0.0.1:{relay}'
        poll = '1h'
        coil = [{{ siren = 'yard', address = 7, coil = 3 }}]
        [[threshold]]
        quantity = 'h2s'
        above = 10
        siren = 'yard'""")

    def wait_for_coil(state):
        eventually("pymodbus", lambda: is_listening(relay))
        with ModbusTcpClient("127.0.0.1", port=relay) as client:
            eventually("the coil", lambda: client.read_coils(3, device_id=7).bits[0] == state)

    publish(mqtt, ['{"h2s": 11}'])
    start(*device)
    for value, state in [(12, True), (8, False), (11, True)]:
        publish(mqtt, [f'{{"h2s": {value}}}'])
        wait_for_coil(state)

    # A coil that a new configuration leaves out must not stay on.
    server.start_again()
    eventually("the gateway", lambda: server.get("gateways")["gateways"])
    server.post("gateways/admin token/configurations", text=listener(mqtt))
    wait_for_coil(False)


def test_a_database_that_fails_midway_costs_no_reading(server):
    mqtt = free_port()
    gateway = server.gateway(listener(mqtt))
    lines = [f'{{"time": {1767225600 + n}, "nh3": {n}}}' for n in range(1000)]
    publish(mqtt, lines[:399])
    eventually("the first", lambda: len(server.values("north", "nh3")) == 399)
    with sqlite3.connect(server.data / "shard-0.db") as database:
        database.execute("ALTER TABLE journal RENAME TO broken")
        publish(mqtt, lines[399:])
        gateway.says("the database failed")
        database.execute("ALTER TABLE broken RENAME TO journal")
    eventually("the rest", lambda: server.values("north", "nh3") == [*range(1000)])


def test_a_technician_runs_a_gateway_from_the_browser(server, page, start, tmp_path):
    page.get_by_role("link", name="Gateways").click()
    page.get_by_label("Name").fill("<b>mast</b>")
    page.get_by_role("button", name="Make an enrolment code").click()
    file, mqtt = tmp_path / "gateway.toml", free_port()
    expect(page.locator("#secret")).to_contain_text("enrolment_code")
    file.write_text(page.locator("#secret").inner_text() + "\nroll_back_after = '8s'")
    start(*GATEWAY, "--config", file)
    expect(page.get_by_role("table")).to_contain_text("Working")

    page.get_by_role("link", name="<b>mast</b>").click()
    page.locator("textarea").fill("[mqtt]\nlistn = 1")
    page.get_by_role("button", name="Check and publish").click()
    expect(page.get_by_role("alert")).to_contain_text("Line 2: unknown field")
    expect(page.locator("textarea")).to_have_value("[mqtt]\nlistn = 1")
    page.locator("textarea").fill(listener(mqtt))
    page.get_by_role("button", name="Check and publish").click()
    expect(page.locator("#configurations")).to_contain_text("In use")
    page.get_by_role("button", name="Fetch the log").click()
    expect(page.locator("#commands")).to_contain_text("listening for MQTT")

    publish(mqtt, ['{"time": "2036-01-01T00:00:00Z", "nh3": 3}'])
    eventually("a refusal", lambda: server.get("refusals")["refusals"])
    page.get_by_role("link", name="Refusals").click()
    page.get_by_text("Admit…").click()
    page.get_by_label("Shift times by").fill("-3652d")
    page.get_by_role("button", name="Admit").click()
    expect(page.locator("#toast")).to_contain_text("Readings admitted: 1")
    assert server.values("north", "nh3") == [3]


def test_systemd_finds_the_unit_hardened():
    unit = ROOT / "deploy/airshed-gateway.service"
    verdict = run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)
    assert "Unknown" not in verdict.stderr
