"""Devices and their attributes."""

import ctypes

from ptxemu.dropin.driver.abi import Needs, Ordinal, OutInt, OutWord, Signed, call, write_text
from ptxemu.dropin.driver.state import system
from ptxemu.dropin.gpu import attributes
from ptxemu.dropin.gpu.status import DriverError, Status, require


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
    answer.set(0)


@call("cuCtxEnablePeerAccess")
def enable_peer_access() -> None:
    raise DriverError(Status.PEER_ACCESS_UNSUPPORTED)
