"""A drive's commands and odometry, read from a bag and put on one clock."""

import numpy as np

from sim2real_envs.engine.vehicles.robot import MAX_LATENCY_S
from sim2real_envs.errors import UsageError

from ..profile import RobotProfile
from ..recordings.bags import Bag
from ..ros import messages
from .fitting import Log
from .odometry import each_turned, measure_rates

_LONGEST_S = 600
_LONGEST_PAUSE_S = 10
_STRAY_BEYOND_S = 0.1
_FEWEST_REPORTS = 20
_COMMAND_TYPES = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"


def read_log(bag: Bag, profile: RobotProfile) -> tuple[Log, float]:
    """The log, and how late the odometry comes."""
    topics = profile.recorded_topics
    command_topic = _topic(bag, topics.command_topic, "command_topic", _COMMAND_TYPES)
    odometry_topic = _topic(
        bag, topics.odometry_topic, "odometry_topic", ("nav_msgs/msg/Odometry",)
    )
    times, poses, twists, delay_s = _read_reports(bag, odometry_topic)
    commands = np.array(
        [np.r_[time_s, messages.read_twist(message)] for time_s, message in bag.read(command_topic)]
    )
    commands = _kept(bag, commands, np.isfinite(commands).all(axis=1), "command", "not finite")
    if len(times) < _FEWEST_REPORTS or len(commands) < 2:
        raise UsageError(
            f"the bag has too little motion to fit: {len(commands)} commands and {len(times)} "
            "odometry reports"
        )
    commands[:, 0] -= times[0]
    times = times - times[0]
    if profile.command_frame == "odometry":
        headings = np.interp(commands[:, 0], times, np.unwrap(poses[:, 3]))
        commands[:, 1:] = each_turned(commands[:, 1:], -headings)
    commands = commands[np.argsort(commands[:, 0], kind="stable")]
    if topics.command_timeout_s:  # after a silence, the robot stopped by itself
        silences = commands[np.diff(commands[:, 0], append=np.inf) > topics.command_timeout_s, 0]
        commands = np.r_[
            commands, np.c_[silences + topics.command_timeout_s, np.zeros((len(silences), 4))]
        ]
        commands = commands[np.argsort(commands[:, 0], kind="stable")]
    command_times = commands[:, 0].clip(-_LONGEST_PAUSE_S, times[-1] + _LONGEST_PAUSE_S)
    odometry = measure_rates(times, poses, twists, 1 in profile.robot.axes, bag.omissions.note)
    return Log(command_times, commands[:, 1:], odometry), delay_s


def stamp_delay_s(recorded: np.ndarray, stamped: np.ndarray) -> float | None:
    """From stamps to their recording, unless the two are on different clocks."""
    offsets_s = recorded - stamped
    # Stamps that were never set, or set before the clock was, may be the most but not nearly all.
    near_s = offsets_s[np.abs(offsets_s) < _LONGEST_PAUSE_S]
    is_enough = len(near_s) >= max(_FEWEST_REPORTS, len(offsets_s) / 4)
    delay_s = float(np.median(near_s if is_enough else offsets_s))
    return max(delay_s, 0.0) if -0.005 < delay_s < MAX_LATENCY_S else None


def _topic(bag: Bag, wanted: str | None, key: str, type_names: tuple[str, ...]) -> str:
    found, candidates = bag.find(wanted), bag.of_types(type_names)
    if found is None or found not in candidates:
        raise UsageError(
            f"{bag.path} has no {type_names[0].replace('/msg', '')} on "
            f"{wanted}: record it, or on ROS set ros.{key}. Topics of that type: "
            f"{', '.join(candidates) or 'none'}"
        )
    return found


def _read_reports(bag: Bag, topic: str) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The times, poses and twists of the longest unbroken stretch, and how late they come."""
    stretches: list[list[np.ndarray]] = []
    for time_s, message in bag.read(topic):
        if not stretches or abs(time_s - stretches[-1][-1][0]) > _LONGEST_PAUSE_S:
            stretches.append([])
        stamp_s = messages.seconds(message.header.stamp)
        stretches[-1].append(np.r_[(time_s, stamp_s, *messages.read_odometry(message))])
        if time_s - stretches[-1][0][0] > _LONGEST_S:
            raise UsageError(
                f"{bag.path} is over {_LONGEST_S} s long: a minute of driving is enough"
            )
    rows, longest = np.concatenate(stretches), max(stretches, key=len)
    is_longest = np.concatenate([np.full(len(each), each is longest) for each in stretches])
    rows = _kept(bag, rows, is_longest, "report", "apart from the drive, by a pause or a new clock")
    stamps_s, counts = np.unique(np.unique(rows[:, 1:], axis=0)[:, 0], return_counts=True)
    rows[np.isin(rows[:, 1], stamps_s[counts > 1]), 1] = -np.inf  # shared, so stuck or too coarse
    delay_s = stamp_delay_s(rows[:, 0], rows[:, 1])
    if delay_s is not None:
        errors_s = np.abs(rows[:, 0] - rows[:, 1] - delay_s)
        if (is_unset := errors_s > _LONGEST_PAUSE_S).any():
            rows[is_unset, 1] = rows[is_unset, 0] - delay_s
            bag.omissions.note(
                f"{is_unset.sum()} stamps on {topic} are unset, stuck or on another clock, so "
                "those reports were timed by their recording"
            )
        is_timely = errors_s < _STRAY_BEYOND_S + 5 * np.median(errors_s[~is_unset])
        rows = _kept(bag, rows, is_timely | is_unset, "stray stamp", f"on {topic}")
    rows[:, np.isfinite(rows).mean(axis=0) < 0.5] = 0  # a field that the driver does not fill
    rows = _kept(bag, rows, np.isfinite(rows).all(axis=1), "broken report", "not finite")
    times, firsts = np.unique(rows[:, 0 if delay_s is None else 1], return_index=True)
    rows = _kept(bag, rows, firsts, "repeated stamp", f"on {topic}")
    return times, rows[:, 2:6], rows[:, 6:], delay_s or 0.0


def _kept(bag: Bag, rows: np.ndarray, which: np.ndarray, noun: str, cause: str) -> np.ndarray:
    for index in np.delete(np.arange(len(rows)), which):
        bag.omissions.add(noun, index, cause)
    return rows[which]
