"""The rehearsal's flight controller, with no ROS."""

from types import SimpleNamespace

from sim2real_bridges.profile import load_profile
from sim2real_bridges.ros.clients.transport import Publisher
from sim2real_bridges.ros.rehearsal.outbox import Outbox
from sim2real_bridges.ros.rehearsal.steps import StepServer


def test_it_takes_off_and_lands_as_asked_and_reports_its_mode_after_the_delay():
    table, robot = load_profile("mavros").ros, SimpleNamespace(wants_to_fly=False, now_s=1.0)
    services, states = {}, []
    transport = SimpleNamespace(
        serve=lambda name, _, callback: services.update({name: callback}),
        publisher=lambda *_: Publisher(states.append, list),
    )
    outbox = Outbox(robot, transport, 0.5, best_effort=False)
    server = StepServer(robot, table, transport, outbox)
    for steps in ((), table.takeoff, table.land):
        for step in steps:
            request, response = SimpleNamespace(**step.fields), SimpleNamespace(success=False)
            assert services[step.name](request, response).success
        server.post_state()
    outbox.send_due()
    assert not states
    robot.now_s += 0.5
    outbox.send_due()
    assert [(state["armed"], state["mode"]) for state in states] == [
        (False, "MANUAL"),
        (True, "OFFBOARD"),
        (False, "AUTO.LAND"),
    ]
