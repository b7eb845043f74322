"""Alarms, as a real mail server, a Standard Webhooks verifier and Mosquitto get them."""

import email
import email.policy
import io
import json
import sqlite3
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from harness import AIRSHED, Server, eventually, free_port, one_alarm_comes_of_a_crash
from standardwebhooks import Webhook


@pytest.fixture
def server(start, tmp_path):
    return Server(start, tmp_path, config="[notifications]\nallow = ['127.0.0.1/32']")


@pytest.fixture
def mailbox(certificate):
    """The port of a server that demands STARTTLS and a password, and its letters."""
    letters, tls = [], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, certificate.with_name("key.pem"))

    class Handler:
        async def handle_DATA(self, _server, _session, envelope):
            letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    def check(_server, _session, _envelope, _mechanism, login):
        return AuthResult(success=login == (b"airshed", b"a password"), handled=False)

    guards = {"require_starttls": True, "auth_required": True, "authenticator": check}
    server = Controller(Handler(), "127.0.0.1", free_port(), tls_context=tls, **guards)
    server.start()
    yield server.port, letters
    server.stop()


@pytest.fixture
def webhook():
    """Its port, and the bodies and headers that it has got."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever).start()
    yield server.server_port, posts
    server.shutdown()


def mail_channel(port, certificate):
    login = {"username": "airshed", "password": "a password", "authority": certificate.read_text()}
    people = {"from": "Airshed <airshed@example.org>", "to": ["control@example.org"]}
    return {"url": f"smtp://127.0.0.1:{port}", **login, **people}


def test_a_leak_is_one_incident_by_mail_webhook_and_mqtt(
    server, start, mailbox, webhook, mosquitto, certificate
):
    (mail_port, letters), (hook_port, posts) = mailbox, webhook
    server.put("channels/mail", **mail_channel(mail_port, certificate))
    secret = server.put("channels/hook", url=f"http://127.0.0.1:{hook_port}/in")["new_secret"]
    server.put("channels/broker", url=f"mqtt://127.0.0.1:{mosquitto}", topic="site/alarms")
    broker = ["-h", "127.0.0.1", "-p", mosquitto, "-t", "site/alarms", "-q", 1]
    subscriber = start("stdbuf", "-oL", "mosquitto_sub", "-d", *broker)
    subscriber.says("Subscribed")
    site = ["--stations", 180, "--every", "2s", "--leak", 3000]
    start(AIRSHED, "sim", *site, "--mqtt", f"127.0.0.1:{server.mqtt}")

    published = json.loads(subscriber.says('"event":"raised"'))
    eventually("the letter and the post", lambda: letters and posts)
    (letter,), ((body, headers),) = letters, posts
    posted = Webhook(secret).verify(body, headers)
    (incident,) = server.get("incidents")["incidents"]
    assert published["incident"] == posted["incident"] == incident["id"]
    assert len(posted["alarms"]) > 1 and posted["severity"] == "critical"
    assert letter["subject"] == posted["title"] and "H₂S high" in posted["title"]
    assert letter.get_content().splitlines() == posted["text"].splitlines()
    assert "The wind was from" in posted["text"] or "calm" in posted["text"]
    assert len(server.get("deliveries")["deliveries"]) == 3


def test_a_schedule_mails_its_report(server, mailbox, certificate):
    day = int(time.time()) // 86_400 * 86_400 - 86_400
    server.write(f"air,station=north h2s=0.25 {day}")
    server.put("channels/mail", **mail_channel(mailbox[0], certificate))
    report = {"kind": "daily", "date": time.strftime("%Y-%m-%d", time.gmtime(day))}
    server.put("schedules/daily", report=report, wait="1s", channels=["mail"], language="zh")
    letter = eventually("the letter", lambda: mailbox[1])[0]
    assert (
        f"日报 {report['date']}" in letter["subject"] and "0.25" in letter.get_body().get_content()
    )
    (workbook,) = letter.iter_attachments()
    assert pandas.read_excel(io.BytesIO(workbook.get_content()), "概要")["最大值"].tolist() == [
        0.25
    ]


def test_the_test_button_says_why_mail_does_not_go(server, mailbox, certificate):
    def outcome(**changes):
        server.put("channels/mail", **{**mail_channel(mailbox[0], certificate), **changes})
        delivery = server.post("channels/mail/test")
        return delivery["cause"] or delivery["state"]

    assert "535" in outcome(password="another")
    assert "certificate" in outcome(authority=None)
    assert outcome() == "delivered" and len(mailbox[1]) == 1


def test_a_crash_between_storing_and_evaluating_gives_one_alarm(server):
    def crash_after(write):
        """While the catalog is locked, readings are stored and no alarm can be."""
        catalog = sqlite3.connect(server.data / "catalog.db", timeout=30, isolation_level=None)
        catalog.execute("BEGIN IMMEDIATE")
        write()
        server.process.kill()
        assert catalog.execute("SELECT count(*) FROM alarms").fetchone() == (0,)
        catalog.close()
        server.start_again()

    def crash():
        server.process.kill()
        server.start_again()

    one_alarm_comes_of_a_crash(server, crash_after, crash)
