"""What must hold on every page, and for visitors."""

import io
import re
import sqlite3
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests
from console import PHONE, Site, fill, follow, go, part, press, serious_findings, sign_in
from harness import eventually
from PIL import Image
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>\"'</svg><script>alert(2)</script>"


def fill_with_markup(server):
    """Returns the address of every page."""
    site = Site(server, name=lambda own: f"{own} {MARKUP}")
    own = part(MARKUP)
    server.put(f"stations/{own}", groups=[MARKUP])
    server.write("air,station=east h2s=14,<i>odd</i>=3\nair,station=east h2s=<b>")
    server.post("installs", installs=[{"device": f"<{MARKUP}", "station": "north"}])
    server.post("overlays", kind="maintenance", station="north", reason=MARKUP)
    server.post("suppressions", kind="shelved", station="west", duration="1h", reason=MARKUP)
    server.post("gateways", name=MARKUP)
    server.put(
        f"limits/{own}",
        name=MARKUP,
        quantity="h2s",
        value=5,
        unit="ppb",
        period="1h",
        source=MARKUP,
    )
    server.put(f"rules/{own}", name=MARKUP, kind="threshold", quantity="h2s", above=5, unit="ppm")
    server.put(
        "public-page",
        enabled=True,
        title=MARKUP,
        notice=MARKUP,
        stations=["east"],
        quantities=["h2s"],
        limits=[MARKUP],
    )
    incident = eventually("an incident", lambda: server.get("incidents")["incidents"])[0]["id"]
    server.put(f"schedules/{own}", report={"kind": "monthly"})
    server.put(f"scheduler/pools/{own}", minimum=1)
    report = server.finished(server.post("reports", kind="daily"))["id"]
    event = server.finished(server.post("reports", kind="incident", incident=incident))["id"]
    place = {"latitude": 30, "longitude": 120}
    server.put(f"zones/{own}", name=MARKUP, area=1, annual_limits={"h2s": 0.01})
    server.put(f"sources/{own}", name=MARKUP, height=2, zone=MARKUP, **place)
    server.put(f"targets/{own}", name=MARKUP, kind="mean", quantity="h2s", goal=1)
    smell = {"time": site.smell.start * 1000, "quantity": "h2s", "place": MARKUP, "note": MARKUP}
    server.put(f"complaints/{own}", **smell, latitude=30, longitude=120.01)
    server.finished(server.post("jobs/forecasts"))
    paths = f"""/ /wall /stations /station?id=east /station?id={own} /station/edit?id=east
        /explore?station=east&station=west /explore?plot=calendar /explore?plot=hours
        /explain?station=north&quantity=h2s /compliance /compliance?list=periods /limits
        /limit?id={own} /alarms /incidents /incidents?list=alarms /incident?id={incident} /rules
        /rule?id={own} /checks /corrections /correct?station={own}&reason={own} /calibrate
        /collocation?station=east&reference=west /import /fleet?list=all /visit?id=north
        /visit?id=east /labels /install /devices /device?name=%3C{own} /gateways
        /gateway?name={own} /refusals /site /people /tokens /messages /audit /cluster /account
        /reports /report?id={report} /report?id={event} /jobs /job?id={report} /pools
        /roses /event /complaints /complaint?id={own} /forecasts /forecast?station=east /targets
        /quotas?cut_source={own} /source?id={own} /zone?id={own} /target?id={own}
        /retention?months=12 /public /station?id=no{own} /sign-in"""
    return paths.split()


@pytest.mark.parametrize(
    "looks", [{}, {**PHONE, "color_scheme": "dark", "locale": "zh-CN"}], ids=["desktop", "phone"]
)
def test_every_page_is_accessible_fits_and_keeps_markup_as_text(server, open_browser, looks):
    page, findings, shown = open_browser(**looks), [], 0
    paths = fill_with_markup(server)
    sign_in(page, server, "administrator")
    for path in paths:
        reply = page.goto(server.url + path)
        assert reply.status == (404 if "id=no%" in path else 200), path
        assert "default-src 'self'" in reply.headers["content-security-policy"]
        assert "unsafe" not in reply.headers["content-security-policy"]
        assert page.locator("img[src=x], script:not([src]), i").count() == 0, path
        assert (
            page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        ), path
        text = page.locator("body").inner_text()
        assert "Asia/Shanghai" in text or path == "/sign-in", path
        assert bool(re.search("时区|登录", text)) == bool(looks), path
        shown += MARKUP in text
        findings += serious_findings(page)
    assert findings == []
    assert shown > 30


def test_another_sites_page_can_change_nothing(server, page):
    forms = {
        "/api/v1/tokens": "text/plain",
        "/api/v1/imports": "text/plain",
        "/import": "text/plain",
        "/write": "text/plain",
    }
    forms |= dict.fromkeys(
        ["/sign-out", "/sign-in", "/stay-signed-in"], "application/x-www-form-urlencoded"
    )

    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()
            form = (
                f"<form method=post action={server.url}{self.path} enctype={forms.get(self.path)}>"
            )
            self.wfile.write(
                f"{form}<input name='air,station=x h2s' value=1><button>Go</button>".encode()
            )

    # Another port of the same host, so the browser does attach the cookie.
    with HTTPServer(("127.0.0.1", 0), Other) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        for path in forms:
            page.goto(f"http://127.0.0.1:{other.server_port}{path}")
            with page.expect_response(server.url + path) as reply:
                press(page, "Go")
            assert reply.value.status == 403, path
            page.wait_for_url(server.url + path)
        other.shutdown()
    page.goto(server.url)
    expect(page.get_by_role("heading", name="No stations yet")).to_be_visible()


def test_the_public_page_is_off_until_chosen_and_shows_only_that(server, page, open_browser):
    Site(server)
    visitor = open_browser()
    assert visitor.goto(f"{server.url}/public").status == 404
    go(page, "Site")
    page.get_by_label("Anyone may see it").check()
    page.get_by_role("combobox", name="Stations").fill("east")
    page.get_by_role("checkbox", name="H₂S").check()
    page.get_by_role("combobox", name="Limits to compare with").fill("california-h2s-1h")
    press(page, "Save the public page")
    expect(page.locator("#toast")).to_contain_text("Done")
    visitor.reload()
    expect(visitor.locator("main")).to_contain_text(re.compile("East.*Periods above it: 1\\."))
    assert not re.search("west|battery|wind_|latitude", visitor.content().lower())
    assert visitor.request.get(f"{server.url}/api/v1/latest?station=east").status == 401
    page.get_by_label("Anyone may see it").uncheck()
    press(page, "Save the public page")
    eventually("its end", lambda: visitor.reload().status == 404)


def test_an_owner_sets_the_site_up_with_its_plan(server, page, tmp_path):
    follow(page, "Open the settings")
    fill(page, Site_name="North works", Time_zone="Mars/Olympus")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("unknown time zone")
    fill(page, Time_zone="+05:45")
    press(page, "Save")
    expect(page.locator("header")).to_contain_text("Times are in +05:45")
    page.goto(f"{server.url}/station/edit")
    page.get_by_label("Id, as").fill("a/b c")
    fill(page, Latitude="45", Longitude="10")
    press(page, "Save")
    expect(page.get_by_role("link", name="a/b c")).to_be_visible()
    follow(page, "Add a station")
    page.get_by_label("Id, as").fill("a/b c")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("exists")

    go(page, "Site")
    Image.new("RGB", (40, 30), "green").save(tmp_path / "plan.png")
    page.locator("[type=file]").set_input_files(tmp_path / "plan.png")
    fill(
        page,
        Latitude_of_its_top="45.01",
        Latitude_of_its_foot="44.99",
        Longitude_of_its_left="9.99",
        Longitude_of_its_right="10.01",
    )
    press(page, "Save the plan")

    def colour():
        picture = Image.open(io.BytesIO(page.locator(".map image").screenshot()))
        return picture.getpixel((picture.width // 4, picture.height // 4))

    eventually("the plan", lambda: colour()[1] > colour()[0] + 50)
    press(page, "中文")
    expect(page.get_by_role("heading", name="总览")).to_be_visible()
    page.goto(f"{server.url}/account")
    press(page, "深色")
    expect(page.locator("html")).to_have_css("background-color", "rgb(17, 23, 29)")


def test_a_chart_is_read_and_zoomed_by_keyboard(server, page):
    site = Site(server)
    page.goto(f"{server.url}/station?id=east&from={site.smell.start}000&to={site.smell.stop}000")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.locator(".chart[data-quantity=h2s] .plot").focus()
    for key in ["Home", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "Enter", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".period summary")).to_contain_text("02:01–02:03")
    page.wait_for_load_state()
    for key in ["End", "Enter"]:
        page.locator(".chart[data-quantity=h2s] .plot").press(key)
    expect(page.locator(".value").first).to_contain_text("Mean80 ppb")


def test_a_wall_display_renews_its_sign_in(server, page):
    server.process.kill()
    with sqlite3.connect(server.data / "catalog.db") as catalog:
        catalog.execute("UPDATE credentials SET expires_ms = ?", [int(time.time() + 3600) * 1000])
    server.start(*server.command)
    eventually(
        "the server", lambda: page.evaluate("fetch('/health').then(own => own.ok, () => false)")
    )
    with page.expect_response("**/stay-signed-in") as reply:
        page.goto(f"{server.url}/wall")
    assert "Max-Age=2592000" in reply.value.header_value("set-cookie")
    with sqlite3.connect(server.data / "catalog.db") as catalog:
        [(expires,)] = catalog.execute("SELECT expires_ms FROM credentials")
    assert expires / 1000 > time.time() + 29 * 86_400
    assert requests.post(f"{server.url}/stay-signed-in", timeout=60).status_code == 401
