"""Limits, checks and collocation on real monitoring data, against openair, pandas and NumPy."""

import numpy as np
import pandas as pd
import pytest
from harness import AIRSHED, run

CARSON = "h2s/carson_213th_chico_5min.csv"


def load(server, file, station, zone, *columns):
    options = [part for column in columns for part in ("--column", column)]
    run(
        AIRSHED,
        "import",
        file,
        "--station",
        station,
        "--tz",
        zone,
        *options,
        "--server",
        server.url,
    )


def period(start, end):
    return {"from": f"{start}T00:00:00Z", "to": f"{end}T00:00:00Z"}


def times(millis):
    return pd.to_datetime(list(millis), unit="ms")


@pytest.mark.parametrize(("column", "label_hours"), [("o3_8h_right", 7), ("o3_8h_centre", 3)])
def test_rolling_means_equal_openairs(real_files, server, column, label_hours):
    file = real_files / "openair/ref_rolling8h_o3_2003.csv"
    load(server, file, "marylebone", "UTC", "o3=o3_ppb")
    query = {"step": "1h", "window": "8h", "stats": "mean,coverage", "quantity": "o3"}
    found = pd.DataFrame(server.series("aggregates", **query, **period("2002-12-31", "2004-01-01")))
    found.index = times(found["time"]) + pd.Timedelta(hours=label_hours)
    ours = found["mean"][found["coverage"] >= 0.75]
    table = pd.read_csv(file, index_col=0, parse_dates=True)
    # openair centres the outermost windows in a way of its own.
    theirs = table[column].iloc[5:-5] if "centre" in column else table[column]
    assert theirs.count() > 8000
    np.testing.assert_allclose(ours.reindex(theirs.index), theirs, rtol=1e-9)


def test_carsons_hourly_exceedances_equal_pandas(real_files, server):
    load(server, real_files / CARSON, "carson", "-08:00", "H2S=h2s_ppb")
    query = {"limit": "california-h2s-1h", "tz": "-08:00", **period("2021-10-22", "2022-02-01")}
    [ours] = server.get("compliance", **query)["stations"]

    table = pd.read_csv(real_files / CARSON, index_col="DateTime", parse_dates=True)
    hours = table["H2S"].shift(freq="8h").resample("1h").agg(["mean", "count"])
    complete = hours["mean"][hours["count"] >= 9]
    above = complete[complete > 30]
    print(f"{len(above)} of {len(complete)} complete hours exceed")
    assert len(above) > 100
    assert list(times(own["start"] for own in ours["periods"])) == list(above.index)
    np.testing.assert_allclose([own["value"] for own in ours["periods"]], above / 1000, rtol=1e-9)
    assert ours["met"] == len(complete) - len(above)
    assert ours["cannot_tell"] == 102 * 24 - len(complete)
    assert ours["share_above"] == pytest.approx(len(above) / len(complete))


def test_the_checks_leave_the_carson_event_alone(real_files, server):
    load(server, real_files / CARSON, "carson", "-08:00", "H2S=h2s_ppb")
    assert server.get("checks", **period("2021-10-22", "2022-02-01"))["suggestions"] == []


def runs_of(series):
    """Each run of one value: its first and last time, and its length in readings."""
    series = series.dropna()
    runs = series.index.to_series().groupby((series != series.shift()).cumsum())
    return runs.agg(["first", "last", "size"]).assign(value=lambda own: series[own["first"]].values)


def test_the_checks_find_powais_stuck_stretches(real_files, server):
    file = real_files / "nh3/cpcb_powai_15min_2024.csv"
    load(server, file, "powai", "UTC")
    found = pd.DataFrame(server.get("checks", **period("2024-01-01", "2025-01-01"))["suggestions"])
    stuck = set(zip(times(found["from"]), times(found["to"] - 1), strict=True))

    table = pd.read_csv(file, index_col=0, parse_dates=True)
    runs = pd.concat({name: runs_of(table[name]) for name in table if table[name].count()})
    runs["found"] = [own in stuck for own in zip(runs["first"], runs["last"], strict=True)]
    whole_days = runs[(runs["size"] >= 96) & (runs["value"] != 0)]
    print(f"{whole_days['found'].sum()} of {len(whole_days)} runs of a day or more are found")
    assert len(whole_days) > 40
    # Sunlight rests at one value every night, which excuses a few of its longer runs.
    assert whole_days["found"].drop("SR (W/mt2)").all()

    # False alarms would be short runs, or anything but a stuck run in a gas.
    print(found.groupby(["quantity", "check"]).size())
    is_stuck = found["check"] == "stuck"
    assert (found["to"] - found["from"])[is_stuck].min() > 4 * 3_600_000
    assert set(found["quantity"][~is_stuck]) <= {"pressure"}
    assert "nh3" not in set(found["quantity"])


def test_collocation_equals_numpy(real_files, server):
    file = real_files / "uci/AirQualityUCI.csv"
    load(server, file, "reference", "UTC", "C6H6(GT)=benzene_ugm3")
    load(server, file, "sensor", "UTC", "PT08.S2(NMHC)=benzene_ugm3")
    study = {"stations": ["sensor"], "reference": "reference", "quantity": "benzene"}
    [ours] = server.post("collocation", **study, **period("2004-01-01", "2006-01-01"))["sensors"]

    table = pd.read_csv(file, sep=";", decimal=",", na_values=["-200", "-200,0"])
    x, y = table[["C6H6(GT)", "PT08.S2(NMHC)"]].dropna().to_numpy().T
    slope, intercept = np.polyfit(x, y, 1)
    expected = {"slope": slope, "intercept": intercept, "r_squared": np.corrcoef(x, y)[0, 1] ** 2}
    assert ours["pairs"] == len(x)
    assert ours["fit"] == pytest.approx({**expected, "rmse": np.sqrt(np.mean((y - x) ** 2))})
