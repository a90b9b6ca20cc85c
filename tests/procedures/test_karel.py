import contextlib
from collections import Counter

import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

import thinkaloud
from thinkaloud.acting.machine import Machine
from thinkaloud.core.call_graph import read_call_graph
from thinkaloud.core.errors import UserError
from thinkaloud.core.task import TaskSpec
from thinkaloud.rollout.loop import roll_out
from thinkaloud.tasks import make_task
from thinkaloud.tasks.karel import PROGRAMS
from thinkaloud.tasks.karel.generation import generate_world
from thinkaloud.tasks.karel.parsing import parse_program, parse_world
from thinkaloud.tasks.karel.program import all_branches, call_graph, run_program
from thinkaloud.tasks.karel.world import ACTIONS, HEADINGS, SENSORS, Crash, World

QUICK = settings(max_examples=150, deadline=None, derandomize=True, database=None)
ROOM = "Dimension: (3, 2)\nKarel: (1, 1); East\nWall: (3, 1); west\nBeeper: (2, 1); 2\n"


def program(body):
    return parse_program(f"DEF run m( {body} m)")


def test_a_world_file_counts_from_one_and_northwards():
    east = HEADINGS.index("east")
    assert parse_world(ROOM) == World(3, 2, (0, 0), east, {(1, 0, east)}, {(1, 0): 2})


def test_the_teacher_labels_each_construct_and_counts_skipped_ones():
    source = """DEF run m( IF c( markersPresent c) i( turnRight i)
        WHILE c( frontIsClear c) w( move w)
        IFELSE c( not c( noMarkersPresent c) c) i( REPEAT R=2 r( pickMarker r) i)
        ELSE e( putMarker e) turnLeft m)"""
    task = make_task(TaskSpec("karel:own", {"source": source, "worlds": {"room.w": ROOM}}))
    (episode,) = roll_out(task, task.teachers["program"](None), [0])
    assert list(zip(episode.stacks, [ACTIONS[each] for each in episode.actions], strict=True)) == [
        ("run@1 > while2@0", "move"),
        ("run@2 > ifelse3(then)@0 > repeat4@0", "pickMarker"),
        ("run@2 > ifelse3(then)@0 > repeat4@1", "pickMarker"),
        ("run@3", "turnLeft"),
    ]
    readings = [episode.observations[sensor].tolist() for sensor in SENSORS]
    assert readings == [[1, 0, 0, 0, 1], [1, 1, 1, 1, 1], [0, 0, 0, 0, 0], [0, 1, 1, 0, 0]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("move move", "into a wall"),
        ("pickMarker", "empty cell"),
        ("REPEAT R=11 r( putMarker r)", "overfills"),
        ("WHILE c( frontIsClear c) w( IF c( markersPresent c) i( move i) w)", "never ends"),
        ("WHILE c( noMarkersPresent c) w( turnLeft w)", "over 50 steps"),
    ],
)
def test_crashes(body, message):
    with pytest.raises(Crash, match=message):
        run_program(program(body), parse_world(ROOM), 50)


@pytest.mark.parametrize("name", PROGRAMS)
def test_worlds_are_safe_and_cover_every_branch(name):
    parsed, taken = parse_program(PROGRAMS[name].read_text()), Counter()
    for seed in range(40):
        taken.update(run_program(parsed, generate_world(parsed, 8, seed), 1000)[1])
    # A hurdle that was just in front is on the right after a left turn.
    impossible = {("while3", 0)} if name == "hurdles" else set()
    assert all_branches(parsed) - taken.keys() == impossible


def test_a_branch_that_needs_room_gets_a_wider_world():
    parsed = program("IF c( markersPresent c) i( REPEAT R=10 r( move r) i)")
    assert {run_program(parsed, generate_world(parsed, 8, seed), 99)[0] for seed in range(4)} == {
        0,
        10,
    }


def test_a_program_that_always_crashes_is_refused():
    with pytest.raises(UserError, match="crashed or didn't end"):
        generate_world(program("REPEAT R=11 r( putMarker r)"), 20, 0)


@pytest.mark.parametrize("name", ["karel:maze", "bubble-sort"])
def test_gymnasium_accepts_the_environments(name):
    check_env(make_task(TaskSpec(name)).make_env(), skip_render_check=True)


@pytest.mark.parametrize(
    ("read", "source", "message"),
    [
        (parse_program, "DEF run m(\n  move\n  jump\nm)", "line 3, column 3: found 'jump'"),
        (parse_program, "DEF run m(\n WHILE c( frontIsClear c) w( move i) m)", "line 2, column 35"),
        (parse_program, "DEF run m( move", "line 1, column 16: found the end of the file"),
        (parse_program, "", "line 1, column 1"),
        (
            parse_program,
            f"DEF run m( REPEAT R={'9' * 5000} r( move r) m)",
            "R must be from 0 to 100",
        ),
        (
            parse_program,
            f"DEF run m( {'REPEAT R=2 r( ' * 2000} move {'r) ' * 2000} m)",
            "10 constructs deep",
        ),
        (parse_program, f"DEF run m( {'REPEAT R=2 r( move r) ' * 101} m)", "100 constructs"),
        (parse_world, "Karel: (1, 1); east", "no line like 'Dimension"),
        (parse_world, ROOM + "Beeper: (4, 1); 1", "line 5, column 10: x must be from 1 to 3"),
        (parse_world, ROOM + "Beeper: (2, 1); 9", "from 0 to 8"),
        (parse_world, ROOM + "Wall: (1, 1); up", "line 5, column 15: found 'up'"),
        (parse_world, "Dimension: (9999, 2)", "from 1 to 200"),
    ],
    ids=range(12),
)
def test_a_fault_names_its_place(read, source, message):
    with pytest.raises(UserError, match=message):
        read(source)


def test_a_dataset_outlives_its_program_and_world_files(tmp_path):
    source, worlds = tmp_path / "walk.txt", tmp_path / "worlds"
    source.write_text("\ufeffDEF run m(\r\n\tWHILE c( frontIsClear c) w( move w)\r\nm)", "utf-8")
    worlds.mkdir()
    (worlds / "room.w").write_text(ROOM.upper().replace("\n", "\r\n"))
    thinkaloud.collect(f"karel:{source}", tmp_path / "data", episodes=2, worlds=worlds, workers=1)
    source.unlink()
    (worlds / "room.w").unlink()
    task = make_task(thinkaloud.open_dataset(tmp_path / "data").task)
    (episode,) = roll_out(task, task.teachers["program"](None), [0])
    assert episode.actions.tolist() == [0]


def test_real_programs_run_in_generated_and_real_worlds(karel_files):
    worlds = {path.name: parse_world(path.read_text()) for path in karel_files.glob("worlds/*.w")}
    assert len(worlds) == 12
    border = parse_program(PROGRAMS["border"].read_text())
    run_program(border, worlds["8x8.w"], 1000)
    assert len(worlds["8x8.w"].outcome()[2]) == 28
    assert len(worlds["checkerboard_karel_end.w"].outcome()[2]) == 32
    for path in karel_files.glob("programs/*.txt"):
        task = make_task(TaskSpec(f"karel:{path}"))
        episodes = list(roll_out(task, task.teachers["program"](None), range(12)))
        assert {episode.outcome for episode in episodes} == {"success"}
        assert len({episode.actions.tobytes() for episode in episodes}) > 2


conditions = st.recursive(
    st.sampled_from([*SENSORS, "noMarkersPresent"]),
    lambda c: c.map("not c( {} c)".format),
    max_leaves=2,
)


def constructs(statements):
    block = st.lists(statements, min_size=1, max_size=3).map(" ".join)
    return st.one_of(
        st.builds("IF c( {} c) i( {} i)".format, conditions, block),
        st.builds("IFELSE c( {} c) i( {} i) ELSE e( {} e)".format, conditions, block, block),
        st.builds("WHILE c( {} c) w( {} w)".format, conditions, block),
        st.builds("REPEAT R={} r( {} r)".format, st.integers(0, 3), block),
    )


bodies = st.recursive(st.sampled_from(ACTIONS), constructs, max_leaves=6)


@st.composite
def damaged(draw, sources):
    source = draw(sources)
    start = draw(st.integers(0, len(source)))
    patch = draw(st.text(max_size=3) | st.text("0123456789(),;:\n ", max_size=4))
    return source[:start] + patch + source[start + draw(st.integers(0, 4)) :]


@QUICK
@given(bodies)
def test_every_program_has_a_machine_with_one_procedure_per_construct(body):
    spaces = make_task(TaskSpec("karel:square")).spaces
    machine = Machine(read_call_graph(call_graph(program(body))), spaces)
    assert len(machine.names) == 1 + sum(map(body.count, ("IF", "WHILE", "REPEAT")))


@QUICK
@given(damaged(bodies.map("DEF run m( {} m)".format)) | st.text())
def test_any_text_is_a_program_or_a_placed_error(source):
    try:
        parsed = parse_program(source)
    except UserError as error:
        assert "line" in str(error) and "column" in str(error)
    else:
        with contextlib.suppress(Crash):
            assert run_program(parsed, World(3, 3), 100)[0] <= 100


@QUICK
@given(damaged(st.just(ROOM + "BeeperBag: INFINITY\n")) | st.text())
def test_any_text_is_a_sound_world_or_an_error(source):
    try:
        world = parse_world(source)
    except UserError as error:
        assert "line" in str(error)
    else:
        cells = [world.cell, *world.markers, *(wall[:2] for wall in world.walls)]
        assert all(0 <= x < world.width and 0 <= y < world.height for x, y in cells)
