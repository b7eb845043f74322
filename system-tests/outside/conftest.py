import os
import shutil
from pathlib import Path

import pytest
from console import DESKTOP, PASSWORD
from harness import Process, Server, eventually, free_port, is_listening, run
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture
def start(tmp_path):
    """Starts a process that is killed when the test ends."""
    processes = []

    def start(*command):
        processes.append(Process(command, tmp_path / f"process-{len(processes)}.log"))
        return processes[-1]

    yield start
    for process in reversed(processes):
        process.kill()
        print(process.popen.args, process.output(), sep="\n")


@pytest.fixture
def server(start, tmp_path):
    return Server(start, tmp_path)


@pytest.fixture
def port_pair(start, tmp_path):
    """Two virtual serial ports, joined by a cable."""
    ends = [tmp_path / "device-end", tmp_path / "gateway-end"]
    start("socat", *(f"pty,raw,echo=0,link={end}" for end in ends))
    eventually("the ports", lambda: all(end.exists() for end in ends))
    return ends


@pytest.fixture
def mosquitto(start, tmp_path):
    """The port of a real broker."""
    port, file = free_port(), tmp_path / "mosquitto.conf"
    file.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\n")
    start("mosquitto", "-c", file)
    eventually("Mosquitto", lambda: is_listening(port))
    return port


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_browser(chromium):
    """Opens a page that fails the test if its script throws or breaks the security policy."""
    contexts, errors = [], []

    def open_browser(**options):
        contexts.append(chromium.new_context(**{**DESKTOP, **options}))
        page = contexts[-1].new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda note: "Security Policy" in note.text and errors.append(note.text))
        page.on("dialog", lambda own: own.accept() if own.type == "confirm" else errors.append(own))
        return page

    yield open_browser
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def browser(open_browser):
    return open_browser()


@pytest.fixture
def page(browser, server):
    """Signed in as the server's first administrator."""
    browser.goto(server.setup_link)
    browser.get_by_label("Name").fill("owner")
    browser.get_by_label("Password").fill(PASSWORD)
    browser.get_by_role("button", name="Create and sign in").click()
    expect(browser.get_by_role("heading", name="Overview")).to_be_visible()
    return browser


@pytest.fixture
def real_files():
    if "AIRSHED_TEST_DATA" not in os.environ:
        pytest.skip("not run: AIRSHED_TEST_DATA does not name a folder of real monitoring files")
    return Path(os.environ["AIRSHED_TEST_DATA"])


@pytest.fixture
def certificate(tmp_path):
    """For 127.0.0.1, with its key beside it."""
    name = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    name += ["-addext", "basicConstraints=CA:FALSE"]
    files = ["-out", tmp_path / "cert.pem", "-keyout", tmp_path / "key.pem"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *name, *files)
    return tmp_path / "cert.pem"
