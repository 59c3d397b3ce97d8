import itertools

import numpy as np
import pytest

from tandem.errors import TandemError
from tandem.plan.dpomdp import format_model, parse_model, read_model
from tandem.plan.evaluation import evaluate
from tandem.plan.grids import Cell, GridSettings, grid_problem, parse_map, read_map
from tandem.plan.limits import TooLargeError
from tandem.plan.policy import AgentPolicy, Controller, Node, TeamPolicy

ROOM = "1.#.\n....\n3.#2\n"
VARIANTS = [
    ("meet", {}),
    ("meet", {"start": "unknown", "size": (2, 3), "blocked": [(1, 0)]}),
    ("meet", {"map": "1.\n32", "noise": 0.2}),
    ("u-meet", {}),
    ("push", {}),
    ("push", {"start": "unknown"}),
    ("push", {"map": "...\n...\nBB.\n12.", "noise": 0.3}),
    ("push", {"size": (3, 3), "robots": 3}),
]


def random_policy(problem, seed):
    """Random graphs that favour going forward, so that boxes do get pushed."""
    rng = np.random.default_rng(seed)
    agents = []
    for actions, observations in zip(problem.actions, problem.observations, strict=True):
        pool = [*actions, *actions, *["forward"] * 4 * ("forward" in actions)]
        nodes = [
            Node(action=action, next={seen: int(rng.integers(len(pool))) for seen in observations})
            for action in pool
        ]
        agents.append(AgentPolicy(start=0, nodes=nodes))
    return TeamPolicy(agents=agents)


def test_the_papers_grids():
    meet, u_meet, push = map(grid_problem, ["meet", "u-meet", "push"])
    assert meet.layout == parse_map("1..\n...\n..2")
    assert u_meet.layout == parse_map("1#2\n.#.\n...")
    assert push.layout == parse_map("....\n#BB#\n1..2")
    assert push.headings == ("right", "left")
    assert [len(problem.tabulate().states) for problem in (meet, u_meet, push)] == [81, 49, 97]


@pytest.mark.parametrize(("task", "settings"), VARIANTS)
def test_sampling_the_rules_agrees_with_the_tables(task, settings):
    problem = grid_problem(task, GridSettings(**settings))
    result = evaluate(problem, random_policy(problem, 1), 12, 0.95, episodes=20_000)
    assert result.sample.deviation > 0
    assert abs(result.exact - result.sample.mean) < 4 * result.sample.deviation / 20_000**0.5


def test_a_grid_written_as_a_file_is_the_same_problem():
    for task in ("u-meet", "push"):
        problem = grid_problem(task)
        assert parse_model(format_model(problem.tabulate())).fingerprint == problem.fingerprint
        assert problem.fingerprint != grid_problem(task, GridSettings(noise=0)).fingerprint


def test_meeting_moves_as_the_public_grid_does(test_data):
    public, ours = read_model(test_data / "dpomdp/Grid3x3corners.dpomdp"), grid_problem("meet")
    blocks = [
        sorted(block.round(9).tobytes() for block in model.transition.toarray().reshape(25, -1))
        for model in (public, ours.tabulate())
    ]
    assert blocks[0] == blocks[1]


def test_pushing_is_the_public_problem_without_its_small_boxes(test_data):
    public, push = read_model(test_data / "dpomdp/boxPushingUAI07.dpomdp"), grid_problem("push")
    ours = push.tabulate()
    ways = {"N": "up", "E": "right", "S": "down", "W": "left"}
    twin = {3: 0} | {
        state: ours.states.index(f"c{int(a) - 1}r2{ways[i]}-c{int(b) - 1}r2{ways[j]}-box1")
        for state, (_, a, i, b, j) in enumerate(public.states[4:], start=4)
    }
    theirs_moves, our_moves = public.transition.toarray(), ours.transition.toarray()
    for action, (state, same) in itertools.product(range(16), twin.items()):
        row = theirs_moves[action * 100 + state]
        # In one row of the file, a robot that steps forward turns its neighbour.
        if not row[:3].any() and (action, public.states[state]) != (10, "s2E4W"):
            assert row[list(twin)] == pytest.approx(our_moves[action * 97 + same, [*twin.values()]])
            assert public.reward[action, state] == pytest.approx(ours.reward[action, same])


def test_what_a_pushing_robot_sees():
    push = grid_problem("push")
    seen = [
        push.observe(Cell(1, 2), way, [Cell(2, 2)], 1) for way in ("up", "right", "down", "left")
    ]
    assert seen == ["large-box", "robot", "wall", "empty"]
    assert push.observe(Cell(0, 2), "up", [Cell(2, 2)], 1) == "wall"


def test_a_deep_box_pays_only_for_its_last_push():
    push = grid_problem("push", GridSettings(map="..\n..\nBB\n12", noise=0))
    agents = [
        AgentPolicy(
            start=0,
            nodes=[
                Node(action=action, next={"large-box": 1, "empty": 1})
                for action in (turn, "forward")
            ],
        )
        for turn in ("turn-left", "turn-right")
    ]
    values = [evaluate(push, TeamPolicy(agents=agents), h, episodes=2).exact for h in (2, 3, 4)]
    assert values == pytest.approx([-0.4, 99.4, 99.4])


def test_a_controller_walks_a_robot_through_the_grid():
    meet = grid_problem("meet")
    toward_corner = {meet.observe(cell): int(cell.column == 2) for cell in meet.layout.cells}
    nodes = [Node(action=action, next=toward_corner) for action in ("right", "down")]
    controller, cell = Controller(AgentPolicy(start=0, nodes=nodes)), meet.layout.starts[0]
    for _ in range(4):
        cell = cell.moved(controller.action)
        controller.observe(meet.observe(cell))
    assert cell == Cell(2, 2)
    with pytest.raises(TandemError, match="blocked or outside"):
        meet.observe(cell.moved("down"))


@pytest.mark.parametrize("task", ["meet", "push"])
def test_a_huge_grid_is_sampled_and_never_tabulated(task):
    problem = grid_problem(task, GridSettings(size=(10, 10), robots=3))
    with pytest.raises(TooLargeError, match="too large to tabulate"):
        problem.tabulate()
    result = evaluate(problem, random_policy(problem, 0), 5, episodes=100)
    assert (result.exact, result.value) == (None, result.sample.mean)


@pytest.mark.parametrize(
    "saved", [ROOM.replace("\n", "\r\n"), "\ufeff" + ROOM, "\n 1 .\t# .\n\n....  \n3.#2"]
)
def test_a_map_as_people_save_it(tmp_path, saved):
    (tmp_path / "room.txt").write_bytes(saved.encode())
    layout = parse_map(read_map(tmp_path / "room.txt"))
    assert layout.starts == ((0, 0), (3, 2), (0, 2))
    assert (layout.width, layout.height, layout.blocked) == (4, 3, {(2, 0), (2, 2)})


@pytest.mark.parametrize(
    ("task", "settings", "cause"),
    [
        ("meet", {"map": "1.\n.x\n.2"}, "line 2: found 'X'"),
        ("meet", {"map": "1.\n\n..2"}, "line 3: found 3 cells"),
        ("meet", {"map": "1.\n.1"}, "line 2: robot 1 is drawn twice"),
        ("meet", {"map": "1.3"}, "number them 1, 2, 3"),
        ("meet", {"map": "1.."}, "two or more"),
        ("meet", {"map": " \n"}, "is empty"),
        ("meet", {"map": "12" + "." * 199}, "over the limit of 200"),
        ("meet", {"map": "BB\n12"}, "solve it as push"),
        ("meet", {"blocked": [(3, 0)]}, r"\(3, 0\) is outside"),
        ("meet", {"size": (1, 2), "robots": 3}, "as many free cells"),
        ("u-meet", {"size": (2, 2)}, "at least 3 x 2"),
        ("push", {"map": "1.2"}, "needs one box"),
        ("push", {"map": "...\nBBB\n1.2"}, "as many robots"),
        ("push", {"map": "#.\nBB\n12"}, r"\(0, 0\) is blocked"),
        ("push", {"map": "1.\nBB\n.2"}, "below the box"),
        ("meat", {}, "did you mean 'meet'"),
    ],
)
def test_a_faulty_grid_is_refused_with_the_cause(task, settings, cause):
    with pytest.raises(TandemError, match=cause):
        grid_problem(task, GridSettings(**settings))
