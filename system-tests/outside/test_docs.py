"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

from console import Site
from harness import AIRSHED, ROOT, TOKEN, run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
PROGRAMS = {"sh": ["bash", "-euo", "pipefail"], "python": [sys.executable], "r": ["Rscript"]}


def test_the_examples_that_can_stand_alone_run(server, tmp_path):
    Site(server)
    settings = [f"PATH={Path(AIRSHED).parent}:/usr/bin:/bin", f"SERVER={server.url}"]
    printed = ""
    for page in ["docs/start.md", "docs/recipes.md", "CONTRIBUTING.md"]:
        blocks = re.findall(r"```(\w+) tested\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
        assert blocks, page
        for language, code in blocks:
            (tmp_path / "example").write_text(code)
            command = ["env", *settings, f"AIRSHED_TOKEN={TOKEN}", *PROGRAMS[language], "example"]
            printed += run(*command, cwd=tmp_path).stdout
    assert "mast,h2s,2026-03-03T02:00:00Z,12,ppb,ok" in printed and ",nh3,,1.25,ppm,ok" in printed
    assert len(re.findall(r"east +80", printed)) == 2


def commands(*path):
    text = run(AIRSHED, *path, "--help").stdout
    below = re.findall(r"^  (\w[\w-]*)  ", text.partition("Commands:")[2], re.MULTILINE)
    if not below:
        yield path, text
    for name in set(below) - {"help"}:
        yield from commands(*path, name)


def test_each_command_has_an_example_and_every_example_is_understood():
    helps = dict(commands())
    assert [path for path, text in helps.items() if "Example:" not in text] == []
    texts = [text.partition("Example:")[2] for text in helps.values()]
    texts += re.findall(r"```sh.*?```", "".join(own.read_text() for own in PAGES), re.DOTALL)
    lines = re.findall(
        r"(?:^|\| )\s*airshed ([^|&>\n]+)", "\n".join(texts).replace("\\\n", ""), re.M
    )
    lines = [line for line in lines if "[" not in line and "$" not in line]
    assert len(lines) > 40
    for line in lines:
        run(AIRSHED, *shlex.split(line, comments=True), "--help")


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / file if file else page
            headings = target.read_text().splitlines() if anchor and target.exists() else []
            slugs = [re.sub(r"[^\w -]", "", own.lstrip("# ").lower()) for own in headings]
            if not target.exists() or (
                anchor and anchor.replace("-", " ") not in [own.replace("-", " ") for own in slugs]
            ):
                broken.append((page.name, file, anchor))
    assert broken == []
