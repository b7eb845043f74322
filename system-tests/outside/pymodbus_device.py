"""A pymodbus RTU server, on the serial port that is named, with a station's registers."""

import sys

from pymodbus.server import StartSerialServer
from pymodbus.simulator import DataType, SimData, SimDevice

registers = [
    SimData(0, values=[0.125, 12.34, 0.031], datatype=DataType.FLOAT32),
    SimData(6, values=[25, -13, 655, 32, 270, 1264], datatype=DataType.INT16),
]
StartSerialServer(SimDevice(7, simdata=registers), port=sys.argv[1], baudrate=9600)
