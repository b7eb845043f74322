"""Each of the three users gets through their week in the browser, at a desk and on a phone."""

import io
import re
import sys
import time
from pathlib import Path

import pandas
import pytest
import zxingcpp
from console import COMPASS, HOUR, PHONE, Site, fill, follow, go, press, sign_in
from harness import GATEWAY, eventually
from PIL import Image
from playwright.sync_api import expect


@pytest.fixture(params=["desktop", "phone"])
def screen(request, open_browser):
    return open_browser(**(PHONE if request.param == "phone" else {}))


def point_at(plot, second):
    plot.scroll_into_view_if_needed()
    start, end = (int(plot.get_attribute(f"data-{name}")) / 1000 for name in ["from", "to"])
    box = plot.bounding_box()
    return box["x"] + box["width"] * (second - start) / (end - start), box["y"] + box["height"] / 2


def download(page, control):
    with page.expect_download() as started:
        control.click()
    return Path(started.value.path()).read_bytes()


def test_the_environmental_officer(server, screen, tmp_path):
    site, page = Site(server), screen
    sign_in(page, server, "officer")

    # The weekend's exceedances, and what lies behind one.
    go(page, "Compliance")
    expect(page.locator("#content")).to_contain_text("Times are in Asia/Shanghai")
    follow(page, "Exceedances")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody")).to_contain_text(re.compile("02:00–03:00.*East"))
    follow(page, "0.08 ppm")
    expect(page.locator("#content")).to_contain_text("Each of 60 counting readings")

    # A resident smelled eggs at 02:15.
    go(page, "Overview")
    page.get_by_text("Go to a time…").click()
    fill(page, Time=site.local(site.smell.start + 900))
    press(page, "Show")
    expect(page.locator("#highest a").first).to_contain_text("East0.08 ppm")
    expect(page.locator("#wind")).to_contain_text("West wind, from 270°")
    assert page.pdf().startswith(b"%PDF")
    page.locator("#slider").press("End")
    expect(page.locator("#highest")).not_to_contain_text("0.08 ppm")

    # A stuck sensor.
    period = (
        f"from={site.local(site.yesterday + 8 * HOUR)}&to={site.local(site.yesterday + 20 * HOUR)}"
    )
    page.goto(f"{server.url}/station?id=west&{period}")
    plot = page.locator(".chart[data-quantity=h2s] .plot")
    page.mouse.move(*point_at(plot, site.stuck.start + 150))
    expect(plot.locator(".tip")).to_contain_text(re.compile("12:00.*12:05.*9 ppb"))
    page.mouse.down()
    page.mouse.move(*point_at(plot, site.stuck.stop - 150), steps=4)
    page.mouse.up()
    follow(page, "Invalidate…")
    fill(page, Reason="Stuck at 9")
    press(page, "Save")
    expect(page.locator("tbody")).to_contain_text("Stuck at 9")
    overlay = server.get("overlays")["overlays"][0]
    assert [overlay["from"], overlay["to"]] == [site.stuck.start * 1000, site.stuck.stop * 1000]

    # Chart, export and API agree, and the address holds the view.
    go(page, "Explore")
    page.get_by_label("Stations").last.fill("West")
    page.keyboard.press("Enter")
    fill(page, Unit="µg/m³", Averaging="One hour")
    press(page, "Show")
    page.reload()
    expect(page.locator(".chart .legend")).to_have_text("EastWest")
    rows = pandas.read_csv(
        io.BytesIO(download(page, page.get_by_role("link", name="Download CSV")))
    )
    highest = max(
        server.series("aggregates", station="east", quantity="h2s", step="1h", unit="ug/m3")["mean"]
    )
    assert rows["mean"].max() == highest
    expect(page.locator("figcaption")).to_contain_text(f"max {highest:.1f}")
    picture = Image.open(io.BytesIO(download(page, page.get_by_role("button", name="Picture"))))
    assert len(picture.getcolors(1 << 20)) > 100
    follow(page, "Calendar")
    expect(page.locator(".months .shade-4")).to_have_count(1)
    follow(page, "Time of day")
    expect(page.locator(".plot polyline")).to_have_count(2)

    # A limit of the site's own, a rule that follows it, and an old file.
    go(page, "Limits")
    page.get_by_role("row", name="California").get_by_role("link", name="Copy").click()
    fill(page, Name="Our permit", Value="0.05")
    press(page, "Save")
    expect(page.get_by_role("link", name="Our permit")).to_be_visible()
    go(page, "Rules")
    follow(page, "Add a rule")
    fill(page, Name="Permit passed", Follow_a_limit="Our permit")
    press(page, "Try it on the last 30 days")
    expect(page.locator(".result .value").first).to_contain_text("1At 1 station")
    press(page, "Save")
    expect(page.get_by_role("row", name="Permit passed")).to_contain_text("H₂S > 0.05 ppm")
    go(page, "Import")
    (tmp_path / "old.csv").write_text("Date;H2S (ppb)\n31.01.2020 08:00;7,5\n31.01.2020 09:00;8\n")
    fill(page, Station="north", Time_zone="Asia/Shanghai")
    page.locator("[type=file]").set_input_files(tmp_path / "old.csv")
    expect(page.locator(".result")).to_contain_text("31 Jan 2020, 08:007.5 ppb")
    assert server.get("imports")["imports"] == []
    press(page, "Import")
    expect(page.locator("#job")).to_contain_text("The file has been imported")
    assert server.values("north", "h2s")[:2] == [7.5, 8]
    go(page, "Import")
    expect(page.locator("#imports")).to_contain_text("old.csv")


def test_the_field_technician(server, screen, start, port_pair, tmp_path):
    site, page = Site(server), screen
    flat = (
        f"air,station=pond h2s=0.002,battery={12.6 if age > 5 else 10.5} {site.now - age * HOUR}"
        for age in range(48, 3, -1)
    )
    server.write("\n".join(flat))
    server.post(
        "installs",
        installs=[{"device": "SN-1", "station": "pond", "from": (site.now - 99 * HOUR) * 1000}],
    )
    sign_in(page, server, "technician")

    go(page, "Visit list")
    expect(page.locator("tbody tr").first).to_contain_text(
        re.compile("pondPower.*fallen to 10.5 V")
    )

    # At the station, a camera reads its label.
    page.goto(f"{server.url}/labels?find=pond")
    [code] = zxingcpp.read_barcodes(
        Image.open(io.BytesIO(page.locator(".labels figure").screenshot()))
    )
    page.goto(code.text)
    fill(page, For="Two hours")
    press(page, "Start")
    expect(page.locator("#work")).to_contain_text("Maintenance until")
    server.write("air,station=pond h2s=50")
    expect(page.locator(".value[data-quantity=h2s]")).to_contain_text("In maintenance")
    follow(page, "Install or swap")
    page.get_by_label("serial number").fill("SN-2")
    press(page, "Save")
    expect(page.get_by_role("row", name="SN-2")).to_contain_text("Still there")
    expect(page.get_by_role("row", name="SN-1")).not_to_contain_text("Still there")
    follow(page, "Maintenance")
    press(page, "End it now")
    expect(page.locator("#start")).to_be_visible()
    assert server.get("alarms", rule="h2s-high")["alarms"] == []

    # A correction from an earlier day, typed on the site's clock.
    page.goto(f"{server.url}/calibrate?station=north")
    fill(page, Gain="2", From=site.local(site.yesterday), Reason="Span check")
    press(page, "Save")
    expect(page.locator("tbody")).to_contain_text("× 2")
    assert (
        server.get("overlays", kind="calibration")["overlays"][0]["from"] == site.yesterday * 1000
    )
    page.goto(
        f"{server.url}/collocation?station=south&reference=west&to={site.local(site.yesterday)}&step=10m"
    )
    expect(page.get_by_role("alert").or_(page.locator("tbody"))).to_contain_text("South")

    # A new Modbus model: raw bytes first, and then its profile.
    start(sys.executable, Path(__file__).with_name("pymodbus_device.py"), port_pair[0])
    code = server.post("gateways", name="mast")["code"]
    file = tmp_path / "gateway.toml"
    file.write_text(
        f"spool = 'spool'\n[uplink]\nserver = '{server.url}'\nenrolment_code = '{code}'"
    )
    start(*GATEWAY, "--config", file)
    go(page, "Gateways")
    expect(page.locator("tbody")).to_contain_text("Working")
    follow(page, "mast")
    page.locator("textarea").fill("# A draft")
    fill(page, Port=str(port_pair[1]), Options="--address 7 --register 2 --count 2")
    press(page, "Probe")
    expect(page.locator("#commands")).to_contain_text(re.compile("07 03 04.*CDAB", re.DOTALL))
    expect(page.locator("textarea")).to_have_value("# A draft")
    page.locator("textarea").fill("[uplink]\nserver = 'http://127.0.0.1:1'")
    press(page, "Check and publish")
    expect(page.get_by_role("alert")).to_contain_text("Only an administrator may change")
    page.locator("textarea").fill(f"""[[serial]]
        port = '{port_pair[1]}'
        poll = '200ms'
        device = [{{ station = 'tank', profile = 'acme', address = 7 }}]
        [profiles.acme]
        protocol = 'modbus'
        channel = [{{ quantity = 'nh3', register = 2, type = 'f32' }}]""")
    press(page, "Check and publish")
    eventually("its readings", lambda: 12.34 in server.values("tank", "nh3"))


def test_the_control_room_operator(server, screen):
    site, page = Site(server), screen
    sign_in(page, server, "operator", "/explore")

    # One plume is one incident, and it shows on whatever page is open.
    server.write("air,station=east h2s=14\nair,station=north-east h2s=11")
    expect(page.locator("#alarm-bar")).to_contain_text(
        re.compile("H₂S high.*1 more place.*Unanswered: 1")
    )
    page.locator("#alarm-bar a").click()
    expect(page.locator(".chart .legend li")).to_have_count(2)
    expect(page.locator("#wind")).to_contain_text("from 270°")
    expect(page.locator("#around")).to_contain_text(
        re.compile("Upwind.*est.*Neighbours", re.DOTALL)
    )
    page.get_by_label("Note").fill("Told the shift lead")
    server.write("air,station=east h2s=16")
    expect(page.locator("#summary")).to_contain_text("Up to 16 ppm")
    press(page, "Acknowledge")
    expect(page.locator(".notes")).to_contain_text("operator Told the shift lead")
    expect(page.locator("#alarm-bar")).to_be_empty()

    # A nuisance alarm.
    server.put("rules/flat", name="Flat", kind="low_battery", below=11, stations=["south"])
    server.write("air,station=south battery=10")
    go(page, "Alarms")
    card = page.locator(".incident", has_text="Flat at South")
    card.get_by_text("1 alarm").click()
    card.get_by_text("Shelve…").click()
    card.get_by_label("Reason").fill("A new battery is on its way")
    press(card, "Shelve")
    expect(page.locator("#suppressions")).to_contain_text("A new battery")
    expect(card).to_have_count(0)
    assert server.get("suppressions")["suppressions"][0]["until"] / 1000 == pytest.approx(
        time.time() + 4 * HOUR, abs=120
    )

    # The wall display, through an outage and the backlog after it.
    page.goto(f"{server.url}/wall")
    expect(page.locator("#incidents")).to_contain_text("Acknowledged")
    server.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("No connection")
    assert page.get_by_role("alert").bounding_box()["height"] > page.viewport_size["height"] / 3
    server.start(*server.command)
    expect(page.locator("#offline")).to_be_hidden()
    server.write(
        f"air,station=west nh3=50 {site.now - 2 * HOUR}\nair,station=west nh3=0 {site.now - HOUR}"
    )
    eventually("the past event", lambda: server.get("alarms", rule="nh3-high")["alarms"])
    site.write([int(time.time()) + 1], [own for own in COMPASS if "ast" not in own])
    server.post(
        "overlays",
        kind="maintenance",
        station="south-east",
        reason="Pump",
        **{"from": site.now * 1000},
    )
    expect(page.locator("p.warning")).to_contain_text(
        "No station is working between East and South"
    )
    expect(page.locator("#alarm-bar")).to_be_empty()
    expect(page.locator("#incidents")).to_contain_text("Acknowledged")
