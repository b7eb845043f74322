"""Imports of real files and of those that other programs save, and exports that they read."""

import csv
import io
import json
import math
from collections import defaultdict
from datetime import datetime, timedelta

import openpyxl
import pandas
import pyarrow.parquet
import pytest
from harness import AIRSHED, run

# Truly ambiguous: the message, and the option that settles it.
SETTLED = {"voc/epa_spod_export.csv": ["--date-order", "mdy"]}
ENDS_ITS_HOURS = ["formats/ukair_dundee_2024.csv", "formats/taiwan_renwu_2010_big5.csv"]
NAMES = ["=1+1", "北门", "007"]


def dry_run(file, *options):
    return list(
        csv.DictReader(io.StringIO(run(AIRSHED, "import", file, "--dry-run", *options).stdout))
    )


def has_figures(values, expected):
    figures = [len(values), min(values), max(values), math.fsum(values) / len(values)]
    return figures == pytest.approx(
        [expected[name] for name in ["count", "min", "max", "mean"]], rel=1e-8
    )


def check_readings(file, name, table):
    zone = table["time_zone_assumed"]
    options = [] if zone.startswith("offset") else ["--tz", zone]
    if name in SETTLED:
        assert (
            SETTLED[name][0]
            in run(AIRSHED, "import", file, "--dry-run", *options, check=False).stderr
        )
    series = defaultdict(list)
    for row in dry_run(file, *options, *SETTLED.get(name, [])):
        if row["flag"] == "ok":
            series[row["station"], row["quantity"]].append((row["time"], float(row["value"])))
    # A figure for part of one series says nothing that the figure for all of it does not.
    for expected in (own for own in table["columns"] if "run" not in own.get("where", {})):
        found = [
            own for own in series.values() if has_figures([value for _, value in own], expected)
        ]
        assert found, (name, expected["name"])
        shift = timedelta(hours=name in ENDS_ITS_HOURS)
        times = [datetime.fromisoformat(time) + shift for time, _ in found[0]]
        ends = [datetime.fromisoformat(expected[end]) for end in ["first_valid", "last_valid"]]
        assert [min(times), max(times)] == ends, name


def test_every_real_table_gives_its_figures(real_files):
    for name, table in json.loads((real_files / "expected.json").read_text())["files"].items():
        if "time_columns" in table:
            check_readings(real_files / name, name, table)
        elif table["columns"][0]["name"].lower()[:3] in ["lat", "lon"]:
            rows = dry_run(real_files / name)
            for expected in table["columns"]:
                column = "latitude" if expected["name"].lower().startswith("lat") else "longitude"
                assert has_figures([float(row[column]) for row in rows], expected), name
        else:
            refusal = run(AIRSHED, "import", real_files / name, "--dry-run", check=False).stderr
            assert "no column holds times" in refusal


def libreoffice(file, kind, folder, *options):
    profile = f"-env:UserInstallation=file://{folder}/profile"
    run(
        "soffice",
        profile,
        "--headless",
        *options,
        "--convert-to",
        kind,
        "--outdir",
        folder / "saved",
        file,
    )
    return folder / "saved" / f"{file.stem}.{kind.partition(':')[0]}"


def test_other_programs_read_the_exports_and_what_they_save_imports(server, tmp_path):
    server.write(
        "".join(
            f"air,station={name.replace('=', chr(92) + '=')} h2s_ppb=1.25 1767225600\n"
            for name in NAMES
        )
    )
    files = {kind: tmp_path / f"out.{kind}" for kind in ["csv", "xlsx", "parquet"]}
    for file in files.values():
        run(AIRSHED, "export", "--server", server.url, "--output", file)
    text = {"dtype": {"station": str}, "parse_dates": ["time"]}
    frames = [
        pandas.read_csv(files["csv"], **text),
        pandas.read_excel(files["xlsx"], **text),
        pandas.read_parquet(files["parquet"]),
    ]
    for frame in frames:
        assert sorted(frame["station"].str.lstrip("'")) == sorted(NAMES)
        assert set(frame["time"]) == {pandas.Timestamp("2026-01-01T00:00Z")}
        assert (set(frame["value"]), set(frame["unit"]), set(frame["flag"])) == (
            {1.25},
            {"ppb"},
            {"ok"},
        )
    assert (
        str(pyarrow.parquet.read_schema(files["parquet"]).field("time").type)
        == "timestamp[ms, tz=UTC]"
    )

    expected = dry_run(files["csv"])
    as_text = libreoffice(files["xlsx"], "csv:Text - txt - csv (StarCalc):59,34,76", tmp_path)
    assert dry_run(as_text) == expected
    # Excel goes by the byte order mark, and LibreOffice asks its user.
    assert files["csv"].read_text().startswith("\ufeff")
    saved = libreoffice(files["csv"], "xlsx", tmp_path, "--infilter=CSV:44,34,76")
    sheet = openpyxl.load_workbook(saved).active
    assert {"'=1+1", "北门"} < {cell.value for cell in sheet["A"]}
    frames[2].to_parquet(tmp_path / "again.parquet")
    assert dry_run(tmp_path / "again.parquet") == expected


def test_a_workbook_as_people_make_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["How to read this file"])
    for month in [1, 2]:
        sheet = book.create_sheet(f"Month {month}")
        sheet["B2"] = "Fence line"
        sheet.append([None, "Date", "Time", "NH3 (mg/m³)"])
        day = datetime(2026, month, 3)
        sheet.append([None, day.date(), (day + timedelta(hours=23, minutes=10)).time(), 1.234])
        sheet.append([None, day.date(), timedelta(hours=24), "0,5"])
    book.save(tmp_path / "book.xlsx")
    rows = [(row["time"], row["value"]) for row in dry_run(tmp_path / "book.xlsx", "--tz", "UTC")]
    assert rows[2:] == [("2026-02-03T23:10:00Z", "1.234"), ("2026-02-04T00:00:00Z", "0.5")]


def test_nothing_is_cut_off_at_a_sheets_last_row(tmp_path):
    count, data = 2**20 + 5, ["--data", tmp_path / "data"]
    (tmp_path / "in.csv").write_text(
        "time,n\n" + "".join(f"{1767225600 + n},{n}\n" for n in range(count))
    )
    run(AIRSHED, "import", tmp_path / "in.csv", "--station", "a", *data)
    run(AIRSHED, "export", *data, "--output", tmp_path / "out.xlsx")
    _, second = openpyxl.load_workbook(tmp_path / "out.xlsx", read_only=True).worksheets
    assert [row[3] for row in second.values] == ["value", *range(2**20 - 1, count)]
    assert (
        f"0 stored, {count} repeated" in run(AIRSHED, "import", tmp_path / "out.xlsx", *data).stdout
    )
