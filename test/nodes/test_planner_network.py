"""A planner node whose policy is a network over an environment's observations."""

from pathlib import Path

from diagnostic_msgs.msg import KeyValue

from tandem.nodes.topics import LATCHED

# It takes action 1 if the second number that it observes is 5, and action 2 if that is 6.
POLICY = Path(__file__).parents[1] / "plan/released/nested-vdn.json"


def test_a_planner_reads_observations_as_text_and_runs_its_network(bench):
    bench.start("planner", "solo", agent=1, policy=str(POLICY), in_step=False)
    actions = bench.listen(KeyValue, "/solo/action", LATCHED)
    observations = bench.publisher(KeyValue, "/solo/observation", LATCHED)
    for step, seen in enumerate(["2, 6, 0, 1", '{"a": 2, "z": [5, [0, 1]]}']):
        observations.publish(KeyValue(key=str(step), value=seen))
        bench.until(lambda: len(actions) > step)  # noqa: B023
    assert [action.value for action in actions] == ["2", "1"]
