"""What a person sees in Chromium."""

import sys
import time
from pathlib import Path

from harness import AIRSHED, TOKEN, Api, eventually, free_port, run
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from playwright.sync_api import expect


def value(page, quantity):
    return page.locator(f".value[data-quantity='{quantity}']")


def test_readings_from_other_programs_reach_an_open_page(server, page, start, port_pair):
    server.write("air,station=north battery=12")
    page.goto(f"{server.url}/station?id=north")
    page.evaluate("window.neverReloaded = true")

    message = ["-t", "airshed/north", "-m", '{"so2_ppb": 41}', "-q", "1", "-u", "any", "-P", TOKEN]
    run("mosquitto_pub", "-h", "127.0.0.1", "-p", server.mqtt, *message)
    expect(value(page, "so2")).to_contain_text("41 ppb")

    with InfluxDBClient(server.url, TOKEN, org="any", enable_gzip=True) as client:
        point = Point("air").tag("station", "north").field("co", 2.5).field("note", "a\nb")
        client.write_api(SYNCHRONOUS).write("any", record=point)
    expect(value(page, "co")).to_contain_text("2.5 ppm")

    start(sys.executable, Path(__file__).with_name("pymodbus_device.py"), port_pair[0])
    server.gateway(f"""[[serial]]
        port = '{port_pair[1]}'
        poll = '200ms'
        device = [{{ station = 'north', profile = 'airshed-station', address = 7 }}]""")
    for quantity, text in [("nh3", "12.34 ppm"), ("lel", "2.5 %LEL"), ("temperature", "-1.3 °C")]:
        expect(value(page, quantity)).to_contain_text(text)
    expect(page.locator(".chart[data-quantity=nh3] .plot")).to_be_visible()
    assert page.evaluate("window.neverReloaded")


def test_a_silent_station_looks_silent_and_a_gap_is_blank(server, page):
    now = int(time.time())
    ages = [*range(600, 400, -1), *range(200, 30, -1)]
    server.write("".join(f"air,station=old h2s=0.001 {now - 60 * age}\n" for age in ages))
    server.write("air,station=<b>new</b> h2s=0.2")
    expect(page.locator("#reporting")).to_contain_text("1 of 2 stations")
    expect(page.locator(".tiles a:has(.mark.level-2)")).to_contain_text("<b>new</b>")

    page.locator(".tiles a:has(.mark.silent)").click()
    expect(value(page, "h2s")).to_contain_text("Silent · 31 min ago")
    expect(page.locator(".chart polygon")).to_have_count(2)


def test_a_page_says_when_it_has_lost_the_server(server, page):
    page.wait_for_load_state()
    server.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    server.start(*server.command)
    expect(page.locator("#offline")).to_be_hidden()


def test_a_token_from_the_page_writes(server, page):
    page.get_by_role("link", name="Create a token").click()
    page.get_by_label("Name").fill("north gateway")
    page.get_by_role("button", name="Create token").click()
    expect(page.locator("#secret")).to_be_visible()
    server.session.headers["Authorization"] = f"Bearer {page.locator('#secret').inner_text()}"
    assert (
        server.write("air,station=north h2s=0.007\nair,station=north h2s=oops").status_code == 400
    )
    page.get_by_role("link", name="Refusals").click()
    expect(page.get_by_role("table")).to_contain_text('line 2: field "h2s" is not a number')


def test_the_demo_shows_a_live_site_with_its_history(start, browser):
    address = f"127.0.0.1:{free_port()}"
    demo, api = start(AIRSHED, "demo", "--http", address), Api(f"http://{address}")
    browser.goto(demo.says("/sign-in?code=", seconds=400).strip())
    began = time.time() * 1000
    expect(browser.locator(".map #marks a")).to_have_count(180)

    days = api.series("aggregates", station="s001", quantity="h2s", step="1d")
    assert began - days["time"][0] >= 14 * 86_400_000

    def all_live():
        latest = api.get("latest", quantity=["voc", "nh3", "h2s", "lel"])["series"]
        return sum(series["time"][0] > began for series in latest) == 4 * 180

    eventually("live readings from every station", all_live)
    assert api.get("refusals")["refusals"] == []
    demo.stop()
    assert demo.popen.returncode == 0
