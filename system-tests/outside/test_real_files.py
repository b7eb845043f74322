"""Real monitoring data, against figures that were worked out independently."""

import csv
import json
import struct
from datetime import UTC, datetime

import pytest
from harness import AIRSHED, run
from playwright.sync_api import expect


def rows(file):
    with file.open() as lines:
        return list(csv.DictReader(lines))


def millis(text):
    time = datetime.fromisoformat(text)
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)


@pytest.mark.parametrize(
    ("file", "quantity", "unit"),
    [
        ("nh3/cpcb_powai_15min_2024.csv", "nh3", "ugm3"),
        ("h2s/pittsburgh_liberty_hourly.csv", "h2s", "ppm"),
    ],
)
def test_years_of_readings_pass_through_whole(real_files, server, page, file, quantity, unit):
    table = json.loads((real_files / "expected.json").read_text())["files"][file]
    expected = table["columns"][0]
    layout = ["--column", f"{expected['name']}={quantity}_{unit}", "--station", "site"]
    zone = ["--tz", table["time_zone_assumed"]]
    run(AIRSHED, "replay", real_files / file, *layout, *zone, "--server", server.url)

    whole = server.series("aggregates", step="100y")
    for statistic in ["count", "min", "max"]:
        assert whole[statistic] == [expected[statistic]]
    assert whole["mean"][0] == pytest.approx(expected["mean"], rel=1e-8)
    times = server.series("readings")["time"]
    assert [times[0], times[-1]] == [millis(expected[end]) for end in ["first_valid", "last_valid"]]

    page.locator(".tiles a").click()
    for span in ["Hour", "Day", "Week", "Month", "Year"]:
        page.get_by_role("link", name=span, exact=True).click()
        expect(page.locator(".chart svg polygon").first).to_be_attached()
        expect(page.locator(".plot > svg")).to_be_visible()


def test_daily_statistics_equal_openairs(real_files, server):
    folder = real_files / "openair"
    names = {"ws": "wind_speed", "wd": "wind_direction", "nox": "nox", "no2": "no2", "o3": "o3"}
    names |= {"pm10": "pm10", "so2": "so2", "co": "co", "pm25": "pm25"}
    columns = [part for name in names.items() for part in ("--column", "=".join(name))]
    options = ["--station", "marylebone", "--tz", "UTC", "--server", server.url]
    run(AIRSHED, "replay", folder / "mydata.csv", *columns, *options)

    def daily(column, statistic, least_coverage):
        stats = f"{statistic},coverage"
        days = server.series("aggregates", quantity=names[column], step="1d", stats=stats)
        days = zip(days["time"], days[statistic], days["coverage"], strict=True)
        return {
            day: value
            for day, value, coverage in days
            if coverage >= least_coverage and value is not None
        }

    tables = [
        ("ref_daily_mean_thresh75.csv", [name for name in names if name != "wd"], "mean", 0.75),
        ("ref_daily_mean_thresh75.csv", ["wd"], "resultant", 0.75),
        ("ref_daily_p95_thresh75.csv", ["nox", "no2", "o3"], "p95", 0.75),
        ("ref_daily_wind_vector.csv", ["wd", "ws"], "resultant", 0),
    ]
    for file, columns, statistic, least_coverage in tables:
        # openair keeps the last day, although it has only 13 hours.
        reference = rows(folder / file)[: -1 if least_coverage else None]
        for column in columns:
            theirs = {millis(r["date"]): float(r[column]) for r in reference if r[column] != "NA"}
            ours = daily(column, statistic, least_coverage)
            assert len(theirs) > 1000
            if column == "wd":
                theirs = {day: degrees % 360 for day, degrees in theirs.items()}
            if column == "wd" and least_coverage:
                # openair's threshold is on hours that have a speed too; our coverage is the vane's.
                ours = {day: ours[day] for day in theirs}
            assert ours == pytest.approx(theirs, rel=1e-9, abs=1e-9), (file, column)


def test_fast_instruments_come_back_bit_for_bit(real_files, server):
    sent = {}
    for row in rows(real_files / "highfreq/picarro_nh3_2s.csv"):
        sent.setdefault("picarro", {})[millis(f"{row['DATE']} {row['TIME']}")] = row["NH3_Raw"]
    for row in rows(real_files / "highfreq/sgp30_1s.csv"):
        for name in ["tvoc", "eco2", "rawh2", "rawethanol"]:
            sent.setdefault(name, {}).setdefault(millis(row["timestamp"]), row[name])
    for name, series in sent.items():
        lines = "".join(f"air,station=lab {name}={text} {time}\n" for time, text in series.items())
        assert server.write(lines, "ms").status_code == 204

    def bits(values):
        return [struct.pack("d", float(value)) for value in values]

    for _ in ["as written", "compacted"]:
        for name, series in sent.items():
            found = server.series("readings", quantity=name)
            assert found["time"] == list(series)
            assert bits(found["value"]) == bits(series.values())
        server.process.stop()
        run(AIRSHED, "compact", "--data", server.data)
        server.start_again()
