"""Mosquitto's clients and broker, and paho."""

import json
import socket

import pytest
from harness import TOKEN, eventually, free_port, is_listening, run
from paho.mqtt import client as paho


def publish(port, station, payload, *options, check=True):
    target = ["-h", "127.0.0.1", "-p", port, "-t", f"airshed/{station}"]
    return run("mosquitto_pub", *target, "-l", *options, input=payload + "\n", check=check)


@pytest.mark.parametrize("version", ["mqttv311", "mqttv5"])
def test_the_listener_takes_every_quality_of_service(server, version):
    burst = "\n".join(f'{{"nh3": {n}}}' for n in range(200))
    for qos in range(3):
        publish(server.mqtt, qos, burst, "-q", qos, "-V", version, "-u", "any", "-P", TOKEN)
    eventually("all", lambda: all(server.values(q, "nh3") == [*range(200)] for q in range(3)))

    refused = publish(server.mqtt, "x", "{}", "-V", version, "-u", "a", "-P", "b", check=False)
    assert "bad user name or password" in refused.stderr.lower()


def test_a_broker_holds_what_comes_while_the_gateway_is_down(server, mosquitto):
    source = f"[[broker]]\nhost = '127.0.0.1'\nport = {mosquitto}"
    publish(mosquitto, "stale", '{"nh3": 99}', "-q", 1, "--retain")
    for run_number in range(3):
        gateway = server.gateway(source)
        gateway.says("subscribed")
        gateway.kill()
        times = range(run_number * 100, run_number * 100 + 100)
        lines = "\n".join(f'{{"time": {1767225600 + n}, "nh3": {n}}}' for n in times)
        publish(mosquitto, "north", "not JSON\n" + lines, "-q", 1)

    gateway = server.gateway(source)
    eventually("every message", lambda: server.values("north", "nh3") == [*range(300)])
    assert "airshed/north" in gateway.says("the payload is not JSON")
    assert server.values("stale", "nh3") == []


@pytest.mark.parametrize("version", [paho.MQTTv311, paho.MQTTv5])
def test_over_tls_a_station_publishes_only_as_itself(server, certificate, version):
    port = free_port()
    gateway = server.gateway(f"""[mqtt]
        listen = '127.0.0.1:{port}'
        certificate = 'cert.pem'
        key = 'key.pem'
        user = [{{ name = 'n', password = 'secret', station = 'north' }},
                {{ name = 'b', token = 'device-token', station = 'barn' }}]
        feed = [{{ profile = 'json' }}, {{ profile = 'thingsboard' }}]""")

    def connect(*login):
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=version)
        client.tls_set(str(certificate))
        client.username_pw_set(*login)
        client.max_inflight_messages_set(500)
        client.connect("127.0.0.1", port)
        client.loop_start()
        return client

    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.send(b"\x16")
        north, barn = connect("n", "secret"), connect("device-token")
        payloads = (json.dumps({"time": 1767225600 + n, "nh3": n}) for n in range(2000))
        sent = [north.publish("airshed/north", payload, qos=1) for payload in payloads]
        sent.append(barn.publish("v1/devices/me/telemetry", '{"h2s": "0.5"}', qos=1))
        eventually("acknowledgements", lambda: all(message.is_published() for message in sent))
    forged = north.publish("airshed/north", '{"station": "barn", "h2s": 9}', qos=1)
    assert "may publish only as" in gateway.says('user "n"')
    for client in [north, barn]:
        client.disconnect()
        client.loop_stop()

    eventually("the readings", lambda: server.values("north", "nh3") == [*range(2000)])
    eventually("the telemetry", lambda: server.values("barn", "h2s") == [0.5])
    assert not forged.is_published()
    assert "device-token" not in gateway.output()


def test_a_broker_is_reached_over_tls(server, start, certificate, tmp_path):
    port, file = free_port(), tmp_path / "tls.conf"
    keys = f"certfile {certificate}\nkeyfile {tmp_path / 'key.pem'}"
    file.write_text(f"user root\nlistener {port} 127.0.0.1\nallow_anonymous true\n{keys}\n")
    start("mosquitto", "-c", file)
    eventually("Mosquitto", lambda: is_listening(port))
    server.gateway(f"""[[broker]]
        host = '127.0.0.1'
        port = {port}
        ca_file = 'cert.pem'
        feed = [{{ profile = 'tasmota' }}]""").says("subscribed")
    message = ["-t", "tele/barn/SENSOR", "-m", '{"SGP30": {"TVOC": 263}}', "-q", 1]
    run("mosquitto_pub", "-h", "127.0.0.1", "-p", port, "--cafile", certificate, *message)
    eventually("the reading", lambda: server.values("barn", "voc") == [263])
