"""A small site, and people who use its pages."""

import math
import time
from urllib.parse import quote

from harness import ROOT
from playwright.sync_api import expect

PASSWORD = "a long password"
DESKTOP = {"viewport": {"width": 1360, "height": 900}, "timezone_id": "America/Denver"}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
COMPASS = ["North", "North-east", "East", "South-east", "South", "South-west", "West", "North-west"]
HOUR = 3600


class Site:
    """Eight stations in a ring and three days of readings, with the wind from the west. The site's
    clock is 8 hours ahead of UTC. At East, a smell came at 02:15 yesterday; West stuck at noon."""

    def __init__(self, server, name=lambda own: own):
        self.server, self.now = server, int(time.time()) // 60 * 60
        self.yesterday = (self.now + 8 * HOUR) // (24 * HOUR) * 24 * HOUR - 32 * HOUR
        self.smell = range(self.yesterday + 2 * HOUR, self.yesterday + 3 * HOUR)
        self.stuck = range(self.yesterday + 12 * HOUR, self.yesterday + 16 * HOUR)
        settings = {"site": {"time_zone": "Asia/Shanghai"}, "alarms": {"gather_seconds": 0}}
        assert server.session.patch(f"{server.url}/api/v1/settings", json=settings).ok
        for at, point in enumerate(COMPASS):
            north, east = (0.004 * part(math.radians(45 * at)) for part in (math.cos, math.sin))
            place = {"latitude": 30 + north, "longitude": 120 + east, "groups": ["fence"]}
            server.put(f"stations/{point.lower()}", name=name(point), **place)
        self.write(range(self.now - 72 * HOUR, self.now + 1, 60))

    def h2s(self, station, second):
        if station == "east" and second in self.smell:
            return 80
        return 9 if station == "west" and second in self.stuck else 2 + second // 60 * 7 % 5

    def write(self, seconds, stations=COMPASS):
        rest = "wind_speed=3,wind_direction=270,battery=12.6"
        ids = [point.lower() for point in stations]
        lines = (
            f"air,station={id} h2s_ppb={self.h2s(id, at)},{rest} {at}"
            for at in seconds
            for id in ids
        )
        assert self.server.write("\n".join(lines)).status_code == 204

    def local(self, second):
        """As a box for a time takes it."""
        return time.strftime("%Y-%m-%dT%H:%M", time.gmtime(second + 8 * HOUR))


def sign_in(page, server, role, path="/"):
    server.post("people", name=role, role=role, password=PASSWORD)
    if not server.session.get(f"{server.url}/sign-in").text.count('name="password"'):
        server.post("people", name="owner", role="administrator", password=PASSWORD)
    page.goto(server.url + path)
    page.locator("[name=name]").fill(role)
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("#content")).to_be_visible()


def go(page, name):
    """By the menu, which a phone keeps behind a button."""
    if page.get_by_role("button", name="More").is_visible():
        page.get_by_role("button", name="More").click()
    page.locator("#menu").get_by_role("link", name=name, exact=True).click()
    expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()


def press(within, name):
    getattr(within, "page", within).wait_for_load_state()
    within.get_by_role("button", name=name, exact=True).click()


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).first.click()


def fill(page, **fields):
    """By the labels of what is visible, with underscores for their spaces."""
    page.wait_for_load_state()
    for label, value in fields.items():
        text = page.get_by_text(label.replace("_", " "), exact=True)
        control = page.locator("label.field:visible", has=text).locator("input, select").first
        is_select = control.evaluate("own => own.tagName") == "SELECT"
        control.select_option(label=value) if is_select else control.fill(value)


def serious_findings(page):
    page.evaluate((ROOT / "node_modules/axe-core/axe.min.js").read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    grave = (own for own in found if own["impact"] in ["serious", "critical"])
    return [(page.url, own["id"], own["nodes"][0]["html"]) for own in grave]


def part(text):
    return quote(text, safe="")
