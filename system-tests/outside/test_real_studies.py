"""Roses, sources and forecasts on real data. Every file gets the same defaults."""

import json

import numpy as np
import pandas as pd
from harness import AIRSHED, run

FORECAST = {
    "h2s/pittsburgh_liberty_hourly.csv": ("3.feed_28.H2S_PPM", "America/New_York"),
    "nh3/cpcb_powai_15min_2024.csv": ("NH3 (µg/m³)", "Asia/Kolkata"),
    "voc/loving_nm_voc_h2s.csv": ("benzene", "UTC"),
    "openair/mydata.csv": ("no2", "UTC"),
    "formats/beijing_prsa_dongsi.csv": ("SO2", "Asia/Shanghai"),
}
ALWAYS = {"from": "1990-01-01T00:00:00Z"}


def load(server, file, station, *columns):
    options = [part for column in columns for part in ("--column", column)]
    options += ["--station", station, "--tz", "UTC", "--server", server.url]
    run(AIRSHED, "import", file, *options)


def test_the_cpf_equals_openairs(real_files, server, tmp_path):
    table = pd.read_csv(real_files / "openair/mydata.csv").dropna(subset="wd")
    table[(table["ws"] != 0) | (table["wd"] != 0)].to_csv(tmp_path / "table.csv", index=False)
    columns = ["so2=so2_ppb", "ws=wind_speed", "wd=wind_direction"]
    load(server, tmp_path / "table.csv", "road", *columns)
    found = server.get("roses", station="road", quantity="so2", percentile=95, calm=0, **ALWAYS)
    ours = pd.DataFrame(found["sectors"]).set_index("direction").rename({0: 360}).sort_index()
    theirs = pd.read_csv(real_files / "openair/ref_cpf_so2_p95.csv", index_col="wd")["cpf"]
    # openair counts an hour with no SO2 as one that is not high.
    np.testing.assert_allclose(ours["above"] / ours["winds"], theirs, rtol=1e-12)
    probability = ours["probability"].map(lambda own: own["value"])
    np.testing.assert_allclose(probability, ours["above"] / ours["by_level"].map(sum))

    trend = server.get("trend", station="road", quantity="so2")
    assert trend["is_monthly"] and trend["slope"]["high"] < 0


def test_libertys_h2s_comes_from_the_south_west(real_files, server):
    file = real_files / "h2s/pittsburgh_liberty_hourly.csv"
    run(AIRSHED, "import", file, "--station", "liberty", "--server", server.url)
    found = server.get("roses", station="liberty", quantity="h2s", **ALWAYS)
    print(found["points_to"])
    assert abs(found["points_to"] - 210) <= 10


def test_metecs_releases_are_traced_and_weighed(real_files, server):
    def table(name):
        return pd.read_csv(real_files / f"methane/metec_{name}.csv", encoding="utf-8-sig")

    def place(row):
        return {"latitude": row.lat, "longitude": row.lon, "height": row.height}

    file = real_files / "methane/metec_sensors_1min.csv"
    load(server, file, "mast", "wind_speed_ms=wind_speed", "wind_from_deg=wind_direction")
    for row in table("sensor_locations").itertuples():
        load(server, file, row.name, f"ch4_ppm_{row.name}=ch4")
        server.put(f"stations/{row.name}", **place(row))
    sources = table("source_locations").set_index("name")
    for row in sources.itertuples():
        server.put(f"sources/{row.Index}", name=row.Index, **place(row))
    leaks = table("leak_data").query("tc_ExpEPCount == 1")
    leaks = leaks.query(
        "tc_ExpEndDatetime > '2022-05-09 06' and tc_ExpStartDatetime < '2022-05-16'"
    )
    outcomes = []
    for leak in leaks.itertuples():
        period = {"from": leak.tc_ExpStartDatetime, "to": leak.tc_ExpEndDatetime}
        found = server.get("event", quantity="ch4", **period)
        off = np.hypot(sources.lat - leak.tc_Latitude, 0.76 * (sources.lon - leak.tc_Longitude))
        top, truth = found["sources"][0], leak.tc_C1MassFlow / 3600
        rate = top["grams_per_second"] or dict.fromkeys(["value", "low", "high"], np.nan)
        is_named = found["cannot_tell"] is None
        outcomes.append(
            {
                "first": top["id"] == off.idxmin(),
                "named": is_named and top["id"] == off.idxmin(),
                "misnamed": is_named and top["id"] != off.idxmin(),
                "factor of 2": 0.5 <= rate["value"] / truth <= 2,
                "inside": rate["low"] <= truth <= rate["high"],
            }
        )
        print(
            leak.tc_EPID, top["id"], rate["value"] / truth, found["explained"], found["cannot_tell"]
        )
    counts = pd.DataFrame(outcomes).sum()
    print(counts)
    assert len(outcomes) == 17 and counts["named"] >= 15 and counts["factor of 2"] >= 13


def test_forecasts_beat_both_baselines_and_their_intervals_hold(real_files):
    scores = {}
    for file, (column, zone) in FORECAST.items():
        options = ["--column", column, "--tz", zone, "--backtest"]
        scores[file] = json.loads(run(AIRSHED, "forecast", real_files / file, *options).stdout)
    scores = pd.DataFrame(scores).T
    gains = 1 - scores[["mae_persistence", "mae_yesterday"]].rdiv(scores["mae"], axis=0)
    print(gains.assign(inside=scores["inside_interval"]), gains.mean())
    assert (gains.mean() >= 0.2).all() and scores["inside_interval"].between(0.75, 0.85).all()

    series = pd.read_csv(real_files / "openair/mydata.csv")["no2"]
    scored, errors = series.index >= int(0.7 * len(series)), []
    for ahead in range(1, 25):
        both = pd.concat([series, series.shift(24 - ahead)], axis=1)
        errors.append(both.sub(series.shift(-ahead), axis=0).abs()[scored].dropna())
    ours = scores.loc["openair/mydata.csv", ["mae_persistence", "mae_yesterday"]].astype(float)
    np.testing.assert_allclose(ours, pd.concat(errors).mean(), rtol=1e-9)
