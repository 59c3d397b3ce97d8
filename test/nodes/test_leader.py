"""The leader's interlock."""

from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry

from tandem.nodes.base import OK, WARN, Silence, TandemNode
from tandem.nodes.context import lone_node
from tandem.nodes.messages import to_twist
from tandem.robots.motion import Velocity
from tandem.settings import Settings


def test_the_leader_waits_for_a_standing_follower_whatever_its_words(bench):
    bench.start("leader", "ada", guide="hand", followers=[{"name": "bob"}], patience=2)
    follower = TandemNode("brain", Settings, namespace="bob", context=bench.context)
    bench.nodes.append(follower)
    bench.executor.add_node(follower)
    commands = bench.listen(TwistStamped, "/ada/cmd_vel")
    signs_of_life = [
        (bench.publisher(TwistStamped, "/ada/teleop"), TwistStamped(twist=to_twist(Velocity(0.1)))),
        (bench.publisher(TwistStamped, "/bob/cmd_vel"), TwistStamped()),
        (bench.publisher(Odometry, "/bob/odom"), Odometry()),
    ]

    def until_the_leader(moves):
        def step():
            for publisher, message in signs_of_life:
                publisher.publish(message)
            for _ in range(20):
                bench.spin()

        commands.clear()
        bench.until(lambda: commands and bool(commands[-1].twist.linear.x) == moves, step)

    follower.report(WARN, "stopped worrying")
    until_the_leader(moves=True)
    follower.report(OK, "having a rest", standing=True)
    until_the_leader(moves=False)
    assert "/bob/brain says 'having a rest'" in bench.statuses()["/ada/leader"]
    follower.report(OK, "having a rest")
    until_the_leader(moves=True)


def test_a_silence_is_too_long_after_its_patience_and_five_seconds_at_the_start():
    now = 0.0
    silence, verdicts = Silence(0.4, lambda: now), []
    for now in 5.0, 5.001:  # noqa: B007
        verdicts.append(silence.too_long)
    silence.heard()
    for now in 5.4, 5.402:  # noqa: B007
        verdicts.append(silence.too_long)
    assert verdicts == [False, True, False, True]


def test_teleop_without_stamps_is_named(bench):
    bench.start("leader", "ada", guide="hand")._silence.heard()
    with lone_node("keyboard") as keyboard:
        keyboard.create_publisher(Twist, "/ada/teleop", 1)
        bench.until(lambda: "with stamped:=true" in bench.statuses().get("/ada/leader", ""))
