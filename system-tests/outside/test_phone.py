"""The installed app: offline, and with alarms pushed to it."""

import base64
import json
import os
import queue
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import http_ece
import jwt
import pytest
from console import PASSWORD, PHONE, Site, press, sign_in
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from harness import Server, eventually
from playwright.sync_api import expect


def encoded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class PushService(HTTPServer):
    """With the keys of one browser. Other people's libraries check the signature and decrypt."""

    def __init__(self):
        self.key, self.auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self.requests, self.status, service = queue.Queue(), 201, self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                service.requests.put(
                    (self.headers, self.rfile.read(int(self.headers["content-length"])))
                )
                self.send_response(service.status)
                self.end_headers()

        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        point = self.key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        self.subscription = {
            "endpoint": f"{self.origin}/one",
            "keys": {"p256dh": encoded(point), "auth": encoded(self.auth)},
        }

    def next_message(self, site_key):
        headers, body = self.requests.get(timeout=60)
        token, key = re.fullmatch("vapid t=(.*), k=(.*)", headers["authorization"]).groups()
        signer = ec.EllipticCurvePublicKey.from_encoded_point(
            ec.SECP256R1(), base64.urlsafe_b64decode(key + "=")
        )
        assert jwt.decode(token, signer, ["ES256"], audience=self.origin)["sub"].startswith(
            "mailto:"
        )
        assert (key, headers["content-encoding"]) == (site_key, "aes128gcm") and int(
            headers["ttl"]
        ) > 0
        return http_ece.decrypt(body, private_key=self.key, auth_secret=self.auth).decode()


@pytest.fixture
def service():
    with PushService() as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        yield service
        service.shutdown()


def test_offline_it_shows_the_last_values_with_their_age(server, open_browser):
    Site(server)
    page = open_browser(**PHONE)
    sign_in(page, server, "operator", "/station?id=east")
    manifest = page.context.new_cdp_session(page).send("Page.getAppManifest")
    assert manifest["errors"] == [] and json.loads(manifest["data"])["display"] == "standalone"
    server.write("air,station=east nh3=4.25")
    expect(page.locator(".value[data-quantity=nh3]")).to_contain_text("4.25 ppm")
    kept = "caches.match(location.href).then(own => own?.text()).then(own => own?.includes('4.25'))"
    eventually(
        "the copies",
        lambda: page.evaluate(kept) and page.evaluate("caches.match('/stations').then(Boolean)"),
    )
    page.evaluate("navigator.serviceWorker.ready")

    server.process.kill()
    page.clock.set_system_time(page.evaluate("Date.now()") / 1000 + 3 * 3600)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("No connection.*3 hr"))
    expect(page.locator(".value[data-quantity=nh3]")).to_contain_text(re.compile("4.25 ppm.*3 hr"))
    page.goto(f"{server.url}/station?id=west")
    expect(page.get_by_role("row", name=re.compile("^West"))).to_contain_text(
        re.compile("ppb.*3 hr")
    )

    server.start(*server.command)
    expect(page.locator("#offline")).to_be_hidden()
    page.goto(f"{server.url}/account")
    press(page, "Sign out")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    eventually("the copies to go", lambda: not page.evaluate("caches.has('pages')"))


def test_an_alarm_is_pushed_shown_and_acknowledged(start, tmp_path, service, open_browser):
    server = Server(start, tmp_path, config="[notifications]\nallow = ['127.0.0.1/32']")
    Site(server)
    page = open_browser(**PHONE, permissions=["notifications"], locale="zh-CN")
    # Chromium would ask its maker's push service, which is the one part that is stood in for.
    stand_in = (
        "async (options) => (window.siteKey = options.applicationServerKey, {toJSON: () => (%s)})"
    )
    page.add_init_script(
        f"PushManager.prototype.subscribe = {stand_in % json.dumps(service.subscription)}"
    )
    sign_in(page, server, "operator", "/account")
    press(page, "将报警推送到本设备")
    expect(page.locator("tbody")).to_contain_text("127.0.0.1")

    server.write("air,station=east h2s=14")
    message = service.next_message(page.evaluate("siteKey"))
    devtools, registrations = page.context.new_cdp_session(page), []
    devtools.on(
        "ServiceWorker.workerRegistrationUpdated",
        lambda own: registrations.extend(own["registrations"]),
    )
    devtools.send("ServiceWorker.enable")
    eventually("the worker", lambda: page.evaluate("1") and registrations)
    delivery = {
        "origin": server.url,
        "registrationId": registrations[0]["registrationId"],
        "data": message,
    }
    devtools.send("ServiceWorker.deliverPushMessage", delivery)
    [worker] = page.context.service_workers
    titles = "registration.getNotifications().then(all => all.map(own => own.title))"
    assert eventually("the notification", lambda: worker.evaluate(titles)) == [
        "紧急报警：East：H₂S 高报"
    ]
    tap = "([notification]) => answer({action: 'acknowledge', notification})"
    worker.evaluate(f"registration.getNotifications().then({tap})")
    assert server.get("alarms/standing")["alarms"][0]["notes"][0]["by"] == "operator"

    service.status = 410
    press(page, "发送测试")
    expect(page.get_by_role("alert")).to_contain_text("given up its subscription")
    assert page.request.get(f"{server.url}/api/v1/me/phones").json()["phones"] == []


def test_a_push_address_is_checked_and_a_new_password_ends_it(server, service):
    def phone_of(server):
        server.post("people", name="operator", role="operator", password=PASSWORD)
        token = server.post("sign-in", name="operator", password=PASSWORD)["token"]
        options = {"headers": {"Authorization": f"Bearer {token}"}}
        return lambda path="", **body: server.session.post(
            f"{server.url}/api/v1/me/phones{path}", json=body, **options
        )

    post = phone_of(server)
    assert "loopback" in post(**service.subscription).json()["message"]
    by_name = post(
        **{**service.subscription, "endpoint": f"http://localhost:{service.server_port}/one"}
    ).json()
    assert "loopback" in post(f"/{by_name['id']}/test").json()["cause"]
    assert service.requests.empty()
    server.session.patch(f"{server.url}/api/v1/people/operator", json={"password": PASSWORD * 2})
    assert server.get("audit")["entries"][0]["action"] == "removed a phone"
