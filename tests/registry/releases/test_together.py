"""Several programs move as one release."""

from jaxdepot_registry.catalog.channels import rollout_rank
from jaxdepot_registry.catalog.tables import channels
from tests.support.artifacts import resolve
from tests.support.reports import boot, send_reports

ROBOTS = [f"arm-{n}" for n in range(16)]


def test_a_release_reaches_the_same_robots_however_it_was_promoted(pair):
    chosen = {robot: [2, 2] if rollout_rank(None, robot) < 40 else [1, 1] for robot in ROBOTS}
    assert {*map(tuple, chosen.values())} == {(1, 1), (2, 2)}
    pair.promote("2.0", percent=40)
    assert {robot: pair.versions(robot) for robot in ROBOTS} == chosen
    pair.roll_back()
    for program in pair.names:
        pair.promote("2.0", [program], percent=40)
    assert {robot: pair.versions(robot) for robot in ROBOTS} == chosen
    (answer,) = resolve(pair.http, f"{pair.ekf}@stable").answers
    assert answer.revision == pair.channel(pair.ekf)["revision"] == 4


def test_a_rollout_from_before_an_upgrade_keeps_its_robots(pair, database):
    pair.promote("2.0", [pair.ekf], percent=20)
    with database.write() as connection:
        old = channels.update().where(channels.c.program == pair.ekf)
        connection.execute(old.values(rollout_id=None, rollout_by_robot=None))
    assert "keeps its robots" in pair.promote("2.0", percent=50)["detail"]
    pair.promote("2.0", [pair.ekf], percent=50)
    assert [pair.versions(robot)[0] for robot in ROBOTS] == [
        2 if rollout_rank(pair.ekf, robot) < 50 else 1 for robot in ROBOTS
    ]


def test_one_program_that_cannot_move_keeps_all_in_place(pair, registry):
    pair.yank(pair.policy, 3)
    stale = pair.revisions() | {pair.policy: 7}
    assert pair.promote("3.0")["code"] == "version_yanked"
    assert pair.promote("9.0")["code"] == "unknown_release"
    assert pair.promote("2.0", revisions=stale)["code"] == "channel_changed"
    assert pair.promote("2.0", [pair.ekf, "unknown"])["code"] == "unknown_program"
    for revisions in {}, {pair.ekf: 1, pair.ekf.upper(): 1}, {"a b": 0}:
        assert pair.promote("2.0", revisions=revisions)["code"] == "invalid"
    body = {"release": "2.0", "channel": "stable", "revisions": pair.revisions()}
    with registry.http(registry.token("release", patterns=[pair.ekf])) as limited:
        assert limited.post("/v1/releases/promote", json=body).json()["code"] == "name_not_allowed"
    assert pair.versions() == [1, 1]
    pair.promote("2.0", [pair.ekf])
    assert pair.roll_back()["code"] == "nothing_to_roll_back"
    assert pair.versions() == [2, 1]


def test_a_rollback_ends_rollouts_before_it_goes_further(pair):
    pair.promote("2.0")
    pair.promote("3.0", percent=50)
    (warning,) = pair.roll_back([pair.ekf])["warnings"]
    assert f"with {pair.policy}, whose rollout goes on" in warning
    assert pair.roll_back()["warnings"] == []
    assert (pair.versions(), pair.staged()) == ([2, 2], [None, None])
    pair.promote("3.0", [pair.ekf])
    (warning,) = pair.roll_back()["warnings"]
    assert f"{pair.ekf} has 2.0, {pair.policy} has 1.0" in warning


def test_taking_back_half_a_release_warns_once_robots_load_both_halves(pair, name):
    pair.promote("2.0")
    assert pair.roll_back([pair.ekf])["warnings"] == []
    pair.promote("2.0")
    send_reports(pair.http, *(boot(program, name, 2) for program in pair.names))
    assert pair.roll_back()["warnings"] == []
    pair.promote("2.0")
    (warning,) = pair.yank(pair.ekf, 2)["warnings"]
    assert f"leaves release 2.0, which its robots still get of {pair.policy}" in warning


def test_a_rollback_passes_over_a_release_that_is_not_good_for_all(pair):
    pair.promote("2.0")
    pair.promote("3.0")
    pair.yank(pair.policy, 2)
    pair.roll_back()
    assert pair.versions() == [1, 1]
