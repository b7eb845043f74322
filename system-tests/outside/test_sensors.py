"""Other people's implementations of the sensors' protocols."""

import re
import sys
import tomllib
from pathlib import Path

import pynmea2
import pytest
import serial
from digi.xbee.models.address import XBee16BitAddress, XBee64BitAddress
from digi.xbee.models.mode import OperatingMode
from digi.xbee.packets import factory
from digi.xbee.packets.base import XBeePacket
from digi.xbee.packets.common import IODataSampleRxIndicatorPacket, ReceivePacket
from harness import AIRSHED, eventually, free_port, is_listening, run


def simulator(start, tmp_path, protocol):
    """Starts two stations, and returns the first line that they are on."""
    file = tmp_path / "sim.toml"
    options = ["--stations", 2, "--every", "100ms", "--gateway-config", file]
    start(AIRSHED, "sim", "--protocol", protocol, *options).says("read the ports with")
    config = tomllib.loads(file.read_text())
    return config.get("serial", config.get("tcp"))[0]


def keep_sending(port, data, check):
    """The gateway drops what came before it opened the port."""
    with serial.Serial(str(port)) as line:
        eventually("the readings", lambda: line.write(data) and check())


@pytest.mark.parametrize(("framer", "framing"), [("socket", "tcp"), ("rtu", "rtu")])
def test_pymodbus_is_read_over_tcp(server, start, framer, framing):
    port = free_port()
    server.gateway(f"""[[tcp]]
        address = '127.0.0.1:{port}'
        framing = '{framing}'
        poll = '100ms'
        device = [{{ station = 'north', profile = 'airshed-station', address = 7 }}]""")
    start(sys.executable, Path(__file__).with_name("pymodbus_device.py"), framer, port)
    eventually("pymodbus", lambda: is_listening(port))
    eventually("readings", lambda: server.values("north", "temperature")[:2] == [-1.3, -1.3])
    assert server.values("north", "nh3")[0] == 12.34


@pytest.mark.parametrize("protocol", ["modbus", "modbus-tcp"])
def test_mbpoll_reads_the_simulator(start, tmp_path, protocol):
    line = simulator(start, tmp_path, protocol)
    if protocol == "modbus":
        target = ["-m", "rtu", "-b", 9600, "-P", "none", line["port"]]
    else:
        target = ["-m", "tcp", "-p", line["address"].split(":")[1], "127.0.0.1"]

    def poll(*options):
        return run("mbpoll", "-1", "-0", "-a", 2, "-o", 10, *options, *target, check=False)

    voc = re.search(r"\[0\]:\s+(\S+)", poll("-r", 0, "-t", "4:float", "-B").stdout)
    battery = re.search(r"\[11\]:\s+(\d+)", poll("-r", 11).stdout)
    assert 0.03 < float(voc[1]) < 100 and 1200 < int(battery[1]) < 1400
    assert "Illegal data address" in poll("-r", 500).stderr


@pytest.mark.parametrize("mode", ["api1", "api2"])
def test_digis_frames_are_read(server, port_pair, mode):
    server.gateway(f"""[[serial]]
        port = '{port_pair[1]}'
        radio = '{mode}'
        device = [
          {{ station = 'a', profile = 'text', radio_address = '0013A2004100117E' }},
          {{ station = 'b', profile = 'text', radio_address = '0013a2004100007d' }},
          {{ station = 'c', profile = 'xbee-analog', radio_address = '0013A20041000003' }},
        ]""")

    def frame(kind, address, payload):
        source = XBee64BitAddress.from_hex_string(f"0013A2004100{address}")
        packet = kind(source, XBee16BitAddress.UNKNOWN_ADDRESS, 1, rf_data=bytearray(payload))
        return bytes(packet.output(escaped=mode == "api2"))

    parts = [("117E", b"NH3=1"), ("007D", b"NH3=7"), ("117E", b"2.5\r\n"), ("007D", b".25\n")]
    data = b"".join(frame(ReceivePacket, *part) for part in parts)
    data += frame(IODataSampleRxIndicatorPacket, "0003", bytes.fromhex("01001C0200140225"))
    keep_sending(
        port_pair[0], data, lambda: server.values("b", "nh3") and server.values("c", "ad1")
    )
    assert set(server.values("a", "nh3")) == {12.5} and set(server.values("b", "nh3")) == {7.25}
    assert round(server.values("c", "ad1")[0]) == 644


def test_digi_reads_the_simulators_frames(start, tmp_path):
    with serial.Serial(simulator(start, tmp_path, "xbee-api2")["port"], timeout=30) as line:
        frames = line.read(1000).split(b"\x7e")[1:-1]
    said = {}
    for frame in frames:
        plain = XBeePacket.unescape_data(bytearray(b"\x7e" + frame))
        packet = factory.build_frame(plain, OperatingMode.API_MODE)
        source = str(packet.x64bit_source_addr)
        said[source] = said.get(source, b"") + packet.rf_data
    assert sorted(said) == ["0013A20041000001", "0013A20041000002"]
    assert all(re.search(rb"VOC=\S+ NH3=\S+ H2S=\S+ LEL=\S+\r\n", text) for text in said.values())


def test_pynmea2s_sentences_are_read(server, port_pair):
    device = "{ station = 'mast', profile = 'nmea' }"
    server.gateway(f"[[serial]]\nport = '{port_pair[1]}'\ndevice = [{device}]")
    fix = pynmea2.GGA("GP", "GGA", ("184353.07", "1929.045", "S", "02410.506", "E", "1", "04"))
    wind = pynmea2.MWV("WI", "MWV", ("271.5", "T", "36.0", "K", "A"))
    data = f"{wind}\r\n{fix}\r\n".encode()
    keep_sending(port_pair[0], data, lambda: len(server.values("mast", "longitude")) > 1)
    found = {series["quantity"]: series["value"][0] for series in server.get("latest")["series"]}
    position = {"latitude": fix.latitude, "longitude": fix.longitude}
    assert found == pytest.approx({"wind_direction": 271.5, "wind_speed": 10, **position})


def test_pynmea2_reads_the_simulator(start, tmp_path):
    with serial.Serial(simulator(start, tmp_path, "nmea")["port"], timeout=30) as line:
        lines = [line.readline().decode() for _ in range(5)][1:]
    sentences = {s.sentence_type: s for s in (pynmea2.parse(text, check=True) for text in lines)}
    assert 0 <= sentences["MWV"].wind_angle < 360 and sentences["MWV"].is_valid
    assert sentences["XDR"].get_transducer(1).type == "H"
