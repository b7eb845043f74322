"""A pymodbus server with a station's registers: `PORT`, or `socket|rtu TCP_PORT`."""

import sys

from pymodbus import FramerType
from pymodbus.server import StartSerialServer, StartTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

registers = [
    SimData(0, values=[0.125, 12.34, 0.031], datatype=DataType.FLOAT32),
    SimData(6, values=[25, -13, 655, 32, 270, 1264], datatype=DataType.INT16),
]
device = SimDevice(7, simdata=registers)
if len(sys.argv) == 2:
    StartSerialServer(device, port=sys.argv[1], baudrate=9600)
else:
    address = ("127.0.0.1", int(sys.argv[2]))
    StartTcpServer(device, address=address, framer=FramerType(sys.argv[1]))
