"""The messages of ML-Agents' protocol, as far as we use them. Other fields are skipped."""

import struct
import uuid
from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

VERSION = "1.5.0"
SERVICE, METHOD = "communicator_objects.UnityToExternalProto", "Exchange"
OK, STOP = 200, 400
STEP, RESET, QUIT = range(3)
MAX_MESSAGE_BYTES = 2**30
GRPC_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.so_reuseport", 0),  # or two servers could share a port unnoticed
    ("grpc.enable_http_proxy", 0),
]
CAPABILITIES = dict.fromkeys(("base", "joined_pngs", "mapping", "hybrid", "variable_length"), True)

# Number, type and name. A star repeats. On the wire a map is a list of entries, an enum is an
# int32, and packed floats are bytes, which NumPy reads far faster.
_MESSAGES = {
    "Message": "1 Header header, 2 Output output, 3 Input input",
    "Header": "1 int32 status",
    "Output": "1 Report report, 2 Greeting greeting",
    "Input": "1 Order order, 2 Welcome welcome",
    "Greeting": "1 string name, 2 string version, 5 *Behavior behaviors, 7 string package, "
    "8 Capabilities capabilities",
    "Welcome": "1 int32 seed, 2 string version, 3 string package, 4 Capabilities capabilities, "
    "5 int32 areas",
    "Capabilities": "1 bool base, 2 bool joined_pngs, 3 bool mapping, 4 bool hybrid, "
    "6 bool variable_length",
    "Behavior": "3 *int32 old_sizes, 6 int32 old_is_continuous, 7 string name, 8 bool is_training, "
    "9 Actions actions",
    "Actions": "1 int32 continuous, 2 int32 discrete, 3 *int32 branches",
    "Report": "2 *Team teams, 3 bytes side_channels",
    "Team": "1 string behavior, 2 Agents members",
    "Agents": "1 *Agent agents",
    "Agent": "7 float reward, 8 bool done, 9 bool interrupted, 10 int32 id, 11 *bool forbidden, "
    "13 *Observation observations, 15 float group_reward",
    "Observation": "1 *int32 shape, 2 int32 is_png, 3 bytes pngs, 4 Floats floats, "
    "5 *int32 mapping, 6 *int32 properties, 8 string name",
    "Floats": "1 bytes packed",
    "Order": "1 *Plan plans, 4 int32 command, 5 bytes side_channels",
    "Plan": "1 string behavior, 2 Moves moves",
    "Moves": "1 *Action actions",
    "Action": "1 *float old, 6 *float continuous, 7 *int32 discrete",
    "DemoHeader": "1 int32 version, 2 string name, 3 int32 steps",
    "DemoStep": "1 Agent agent, 2 Action action",
}


def _message_types() -> dict[str, Any]:
    kinds: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="unity.proto", syntax="proto3")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for number, starred, name in map(str.split, fields.split(",")):
            kind = starred.lstrip("*")
            field = described.field.add(name=name, number=int(number))
            field.label = kinds.LABEL_OPTIONAL if kind == starred else kinds.LABEL_REPEATED
            if kind in _MESSAGES:
                field.type_name = kind
            else:
                field.type = kinds.Type.Value(f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


Message, Behavior, DemoHeader, DemoStep = map(
    _message_types().__getitem__, ("Message", "Behavior", "DemoHeader", "DemoStep")
)

_ENGINE = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7").bytes_le
_PARAMETERS = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
_ENGINE_SETTINGS = {
    "screen": (0, "ii"),
    "quality": (1, "i"),
    "time_scale": (2, "f"),
    "target_frame_rate": (3, "i"),
    "capture_frame_rate": (4, "i"),
}
ENGINE_KEYS = tuple(_ENGINE_SETTINGS)


def _framed(channel: bytes, payload: bytes) -> bytes:
    return channel + struct.pack("<i", len(payload)) + payload


def engine_setting(name: str, *values: float) -> bytes:
    kind, layout = _ENGINE_SETTINGS[name]
    return _framed(_ENGINE, struct.pack(f"<i{layout}", kind, *values))


def parameter(name: str, value: float) -> bytes:
    key = name.encode("ascii")
    return _framed(_PARAMETERS, struct.pack(f"<i{len(key)}sif", len(key), key, 0, value))


def parameters_in(side_channels: bytes) -> Iterator[tuple[str, float | None]]:
    """Each environment parameter, with None for a sampler. Other channels are skipped."""
    start = 0
    while start < len(side_channels):
        channel, size = struct.unpack_from("<16sI", side_channels, start)
        if channel == _PARAMETERS:
            (length,) = struct.unpack_from("<I", side_channels, start + 20)
            key, is_sampler, value = struct.unpack_from(f"<{length}sif", side_channels, start + 24)
            yield key.decode("ascii"), None if is_sampler else value
        start += 20 + size
