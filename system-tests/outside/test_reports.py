"""Reports against pandas, and their files and jobs' files in other people's readers."""

import io

import openpyxl
import pandas as pd
import pytest
from console import Site, fill, follow, go, press, sign_in
from harness import AIRSHED, eventually, run
from playwright.sync_api import expect

ZONE = "America/Los_Angeles"


@pytest.mark.parametrize(
    ("kind", "first", "after"),
    [
        ("daily", "2026-03-08", "2026-03-09"),
        ("monthly", "2026-03-01", "2026-04-01"),
        ("yearly", "2024-01-01", "2025-01-01"),
    ],
)
def test_tijuana_valley_equals_pandas(real_files, server, kind, first, after):
    file = real_files / "h2s/tijuana_valley_hourly.csv"
    columns = ["--station-column", "site_name", "--column", "H2S=h2s_ppb"]
    run(AIRSHED, "import", file, *columns, "--queue", "--server", server.url)
    assert server.session.patch(
        f"{server.url}/api/v1/settings", json={"site": {"time_zone": ZONE}}
    ).ok
    terms = {"kind": kind, "date": first, "unit": "ppb", "limits": ["california-h2s-1h"]}
    report = server.finished(server.post("reports", **terms))["id"]
    figures = server.get(f"reports/{report}")["revision"]["figures"]

    table, (start, end) = pd.read_csv(file), (pd.Timestamp(own, tz=ZONE) for own in [first, after])
    table = table[pd.to_datetime(table["time"], utc=True).between(start, end, inclusive="left")]
    hours, sites = (
        (end - start) / pd.Timedelta(hours=1),
        table.dropna(subset="H2S").groupby("site_name")["H2S"],
    )
    assert len(sites) == 3
    for name, values in sites:
        ours, judged = (
            next(own for own in figures[part] if own["station"] == name)
            for part in ["series", "compliance"]
        )
        theirs = [len(values), values.mean(), values.min(), values.max(), len(values) / hours]
        assert [ours[own] for own in ["count", "mean", "min", "max", "coverage"]] == pytest.approx(
            theirs, rel=1e-6
        )
        counts = [(values > 30).sum(), (values <= 30).sum(), hours - len(values)]
        assert [judged[own] for own in ["exceeded", "met", "cannot_tell"]] == counts
    workbook = server.session.get(f"{server.url}/api/v1/reports/{report}/xlsx").content
    sheet = pd.read_excel(io.BytesIO(workbook), "Statistics by station", index_col="Station")
    assert sheet["Mean"].to_dict() == pytest.approx(sites.mean().to_dict(), rel=1e-6)


@pytest.mark.parametrize("query", ["layout=long", "layout=wide&step=1h&tz=Asia/Kathmandu"])
def test_a_jobs_parquet_and_workbook_equal_the_direct_ones(server, query):
    server.write(
        "\n".join(
            f"air,station={own} h2s=0.1234567,voc={at} {1767225600 + 900 * at}"
            for own in ["\\=1+1", "'a", '北\\,"b']
            for at in range(9)
        )
    )
    server.write("air,station=other nh3=2 1767225600")
    for kind, read in [("parquet", pd.read_parquet), ("xlsx", pd.read_excel)]:
        job = server.finished(server.post(f"jobs/exports?{query}&format={kind}"))
        routes = [f"jobs/{job['id']}/result", f"export?{query}&format={kind}"]
        ours, direct = (
            read(io.BytesIO(server.session.get(f"{server.url}/api/v1/{own}").content))
            for own in routes
        )
        assert {"=1+1", "'a", '北,"b'} < set(ours["station"])
        pd.testing.assert_frame_equal(ours, direct)


def test_an_officer_issues_revises_and_schedules_a_report(server, browser):
    site, page = Site(server), browser
    server.put(
        "limits/permit",
        name="Permit",
        quantity="h2s",
        value=50,
        unit="ppb",
        period="1h",
        source="Ours",
    )
    sign_in(page, server, "officer")
    go(page, "Reports")
    fill(page, Kind="Daily report", Unit="ppb")
    press(page, "Issue the report")
    follow(page, "Open the report")
    expect(page.get_by_role("row", name="Permit East").first).to_contain_text("80")
    assert page.pdf().startswith(b"%PDF")
    smell = {"from": site.smell.start * 1000, "to": site.smell.stop * 1000}
    server.post("overlays", kind="invalidation", station="east", reason="Bump test", **smell)
    expect(page.locator("#standing")).to_contain_text("Bump test", timeout=240_000)
    press(page, "Issue a revision")
    follow(page, "Open the report")
    expect(page.get_by_role("heading", name="What this revision changed")).to_be_visible()
    with page.expect_download() as download:
        follow(page, "Download Excel")
    changes = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes()))[
        "What this revision changed"
    ]
    assert ("East", "Permit", "Exceeded", 1, 0) in [row[:5] for row in changes.values]

    go(page, "Reports")
    page.get_by_text("Add a schedule…").click()
    fill(page, Name="Monthly")
    press(page, "Save")
    expect(page.get_by_role("row", name="Monthly Monthly report")).to_be_visible()

    go(page, "Jobs")
    page.get_by_text("Export readings…").click()
    fill(
        page,
        From=site.local(site.smell.start),
        To=site.local(site.smell.stop),
        Averaging="One hour",
    )
    page.get_by_role("checkbox", name="H₂S").check()
    press(page, "Start the export")
    with page.expect_download() as download:
        follow(page, "Download the file")
    assert len(pd.read_csv(download.value.path())) == 7, "all but East"
    page.goto(f"{server.url}/rule?id=h2s-high")
    press(page, "Try it on the last year")
    expect(page.locator("#job")).to_contain_text("It would have rung")


def test_an_administrator_changes_pools_and_sees_their_shares(server, page):
    Site(server)
    go(page, "Pools")
    fill(page, Person_or_token="owner", Priority="High", Minimum_seats="1")
    press(page, "Set the pool")
    expect(page.get_by_role("row", name="owner High")).to_be_visible()
    server.finished(server.post("jobs/exports"))
    eventually("a share", lambda: server.get("scheduler/shares")["pools"])
    expect(page.locator("#shares")).to_contain_text("Seats held")
    fill(page, Seats_on_each_node="3")
    press(page, "Save")
    eventually("the seats", lambda: server.get("scheduler")["seats_per_node"] == 3)
    assert server.get("scheduler")["pools"]["owner"]["minimum"] == 1
