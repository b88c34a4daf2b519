"""What may go wrong with a moving robot, as changes to a `Puppet`. Each driver takes this table."""

from typing import NamedTuple


class Fault(NamedTuple):
    change: dict
    cause: str
    within_s: float

    def __str__(self):
        return " ".join(f"{key} {value}" for key, value in self.change.items())


FAULTS = [
    Fault({"frames": "stopped"}, "stale", 0.5),
    Fault({"frames": "repeated"}, "stale", 0.5),
    Fault({"late_s": 3.0}, "stale", 0.5),
    Fault({"frames": "frozen"}, "frozen", 1.0),
    Fault({"frames": "black"}, "covered", 1.0),
    Fault({"frames": "covered"}, "covered", 1.0),
    Fault({"frames": "captioned"}, "covered", 1.0),
    Fault({"frames": "grey"}, "blank", 1.0),
    Fault({"frames": "static"}, "blank", 1.0),
    Fault({"frames": "white"}, "dazzled", 1.0),
    Fault({"poses": "stuck"}, "is stuck", 2.0),
    Fault({"poses": "blocked"}, "is stuck", 2.0),
    Fault({"poses": "reversed"}, "odometry", 2.0),
    Fault({"poses": "jumped"}, "jumped by 5.", 0.5),
    Fault({"poses": "silent"}, "silent", 0.7),
    Fault({"poses": "nan"}, "NaN", 0.5),
    Fault({"estop": True}, "emergency stop", 0.5),
]
