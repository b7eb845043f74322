"""Mosquitto's clients and broker."""

import pytest
from harness import TOKEN, eventually, run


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
