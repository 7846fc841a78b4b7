"""Devices and their attributes."""

import ctypes
import re

from ptxemu.dropin.driver.abi import Needs, Ordinal, OutInt, OutWord, Signed, Text, Unsigned, call, write_text
from ptxemu.dropin.driver.state import system
from ptxemu.dropin.gpu import attributes
from ptxemu.dropin.gpu.status import Status, require

_PEER_ABILITIES, _LAST_PEER_ATTRIBUTE = (2, 3, 4), 5  # CUdevice_P2PAttribute: access, atomics and arrays


@call("cuDeviceGetCount", Needs.INIT)
def count(result: OutInt) -> None:
    result.set(len(system().setup.cards))


@call("cuDeviceGet", Needs.INIT)
def get(device: OutInt, ordinal: Ordinal) -> None:
    device.set(ordinal)


@call("cuDeviceGetName", Needs.INIT)
def name(buffer: int, room: Signed, device: Ordinal) -> None:
    require(buffer and room > 0)
    text = system().setup.cards[device].name
    # A name that is cut short must still say what it is.
    write_text(buffer, room, text if len(text.encode(errors="replace")) < room else f"emulated {text}")


@call("cuDeviceGetUuid_v2", Needs.INIT)
def uuid(buffer: int, device: Ordinal) -> None:
    require(buffer)
    ctypes.memmove(buffer, system().setup.cards[device].uuid.bytes, 16)


@call("cuDeviceGetPCIBusId", Needs.INIT)
def bus_id(buffer: int, room: Signed, device: Ordinal) -> None:
    require(buffer and room > 0)
    write_text(buffer, room, f"0000:{system().setup.cards[device].pci_bus:02X}:00.0")


@call("cuDeviceGetByPCIBusId", Needs.INIT)
def by_bus_id(device: OutInt, text: Text) -> None:
    """It is domain:bus:device.function, where either the domain or the function may be left out."""
    match = re.fullmatch(r"(?:0+:)?([0-9a-f]+):0+(?:\.0)?", text.lower())
    bus, buses = int(match[1], 16) if match else -1, [card.pci_bus for card in system().setup.cards]
    require(bus in buses, Status.INVALID_DEVICE)
    device.set(buses.index(bus))


@call("cuDeviceTotalMem_v2", Needs.INIT)
def total_memory(size: OutWord, device: Ordinal) -> None:
    size.set(system().setup.profile.global_memory)


@call("cuDeviceGetAttribute", Needs.INIT)
def attribute(value: OutInt, which: Signed, device: Ordinal) -> None:
    value.set(attributes.attribute(system().setup, device, which))


@call("cuDeviceComputeCapability", Needs.INIT)
def capability(major: OutInt, minor: OutInt, device: Ordinal) -> None:
    numbers = system().setup.cards[device].capability
    major.set(numbers[0])
    minor.set(numbers[1])


@call("cuDeviceCanAccessPeer", Needs.INIT)
def can_access_peer(answer: OutInt, device: Ordinal, peer: Ordinal) -> None:
    answer.set(system().are_peers(device, peer))


@call("cuDeviceGetP2PAttribute", Needs.INIT)
def peer_attribute(value: OutInt, which: Unsigned, device: Ordinal, peer: Ordinal) -> None:
    require(device != peer, Status.INVALID_DEVICE)
    require(1 <= which <= _LAST_PEER_ATTRIBUTE)
    value.set(which in _PEER_ABILITIES and system().are_peers(device, peer))
