"""The officer enters what the studies need, and reads them; and the command forecasts a file."""

import json
import math

import pytest
from console import DESKTOP, PHONE, Site, fill, follow, go, press, sign_in
from harness import AIRSHED, run
from playwright.sync_api import expect


@pytest.mark.parametrize("looks", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_an_officer_answers_a_complaint_and_sets_a_target(server, open_browser, looks):
    site, page = Site(server), open_browser(**looks)
    # One station's word would not be enough.
    server.put("stations/lane", latitude=30, longitude=120.005)
    lines = (
        f"air,station=lane h2s_ppb={50 if at in site.smell else 4} {at}"
        for at in range(site.now - 72 * 3600, site.now, 60)
    )
    server.write("\n".join(lines))
    sign_in(page, server, "officer")
    go(page, "Capacity")
    follow(page, "Add a zone")
    fill(page, Name="Works", **{"Area, km²": "2", "H₂S": "0.01"})
    press(page, "Save")
    expect(page.get_by_role("row", name="Works")).to_contain_text("needs a week of readings")
    follow(page, "Add a source")
    place = {"Latitude": "30", "Longitude": "120.002", "Height, m": "1"}
    fill(page, Name="Pond", Zone="Works", **place, **{"H₂S": "12.5"})
    press(page, "Save")
    expect(page.get_by_role("row", name="Pond")).to_contain_text("12.5 t")
    follow(page, "Pond")
    press(page, "Save")
    expect(page.get_by_role("row", name="Pond")).to_contain_text("12.5 t")

    go(page, "Complaints")
    when = site.local(site.smell.start + 45 * 60)
    fill(page, When=when, Place="Mill Lane", Latitude="30", Longitude="120.006")
    press(page, "Save and look into it")
    expect(page.locator(".verdict")).to_contain_text("Most likely: Pond")
    expect(page.locator("#wind")).to_contain_text("from 270°")
    expect(page.get_by_role("row", name="East").first).to_contain_text("Above the rest")
    expect(page.locator(".evidence").first).to_contain_text("for 100% of the time")

    go(page, "Targets")
    follow(page, "Add a target")
    fill(page, Name="No smell", Kind="Hours above a level, at most", Goal="0")
    fill(page, Level="1", Unit="ppb")
    press(page, "Save")
    expect(page.locator(".target")).to_contain_text("at most 0 hours above 1 ppb")


def test_the_command_forecasts_a_file_however_it_was_saved(tmp_path):
    rows = [
        (f"{at // 24 + 1:02}", f"{at % 24:02}:00", round(5 + 4 * math.sin(at * math.pi / 12), 2))
        for at in range(28 * 24)
    ]
    clean = [f"2026-03-{day} {hour},{value}" for day, hour, value in rows]
    typed = [f"{day}/03/2026;{hour};{value}".replace(".", ",") for day, hour, value in rows[::-1]]

    def forecast(lines, *options):
        (tmp_path / "file.csv").write_text("\n".join(lines))
        command = ["forecast", tmp_path / "file.csv", "--column", "h2s", "--tz", "UTC", *options]
        return run(AIRSHED, *command, check=False)

    said = json.loads(forecast(["time,H2S (ppb)", *clean]).stdout)
    errors = [abs(own["value"] - row[2]) for own, row in zip(said["hours"], rows[:24], strict=True)]
    assert sum(errors) / 24 < 0.2
    assert json.loads(forecast(["North mast", "", "Date;Time;H2S (ppb)", *typed]).stdout) == said
    assert "96 hours" in forecast(["time,h2s", *clean[:50]], "--backtest").stderr
    assert "no column" in forecast(["time,nh3", *clean]).stderr
