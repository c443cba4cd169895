from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from jaxdepot_registry.catalog.channels import rollout_rank
from tests.support.artifacts import fake_artifact, push, resolve


class Stable:
    """The channel `stable` of a program with three versions."""

    def __init__(self, http, name):
        self.http, self.name = http, name
        self.path = f"/v1/programs/{name}/channels/stable"
        self.builds = [fake_artifact(name, code) for code in ("one", "two", "three")]
        for build in self.builds:
            push(http, build, presigned=False)

    def revision(self):
        return self.http.get(self.path).json().get("revision", 0)

    def promote(self, version, **more):
        body = {"version": version, "revision": self.revision(), **more}
        return self.http.post(f"{self.path}/promote", json=body).json()

    def roll_back(self):
        return self.http.post(f"{self.path}/rollback", json={"revision": self.revision()}).json()

    def yank(self, version, method="PUT"):
        path = f"/v1/programs/{self.name}/versions/{version}/yank"
        self.http.request(method, path).raise_for_status()

    def serves(self, robot_id=None):
        (answer,) = resolve(self.http, f"{self.name}@stable", robot_id=robot_id).answers
        return answer.offers[0].version if answer.offers else None


@pytest.fixture
def stable(http, name):
    return Stable(http, name)


def test_rollbacks_walk_back_through_the_history(stable, http):
    for version in (1, 2, 3):
        stable.promote(version)
    assert [stable.roll_back()["after"]["serving"] for _ in range(2)] == [2, 1]
    assert stable.roll_back()["code"] == "nothing_to_roll_back"
    assert stable.serves() == 1
    history = http.get(f"{stable.path}/history").json()["items"]
    assert [(move["action"], move["version"]) for move in history] == [
        ("rollback", 1),
        ("rollback", 2),
        ("promote", 3),
        ("promote", 2),
        ("promote", 1),
    ]


def test_a_rollout_only_gains_robots_and_a_rollback_ends_it(stable):
    robots = [f"arm-{n}" for n in range(40)]
    stable.promote(1)
    staged = []
    for percent in (30, 70):
        stable.promote(2, percent=percent)
        staged.append({robot for robot in robots if stable.serves(robot) == 2})
        assert staged[-1] == {r for r in robots if rollout_rank(stable.name, r) < percent}
    assert set() < staged[0] < staged[1]
    stable.promote(2, percent=99)
    assert stable.serves(None) == stable.serves("") == 1
    assert stable.roll_back()["after"]["rollout"] is None
    assert {stable.serves(robot) for robot in staged[0]} == {1}


def test_ranks_are_even_and_never_change():
    ranks = [rollout_rank("ilqr", f"arm-{n}") for n in range(10_000)]
    assert ranks[:4] == [11, 91, 4, 73]
    assert all(abs(sum(rank < p for rank in ranks) / 100 - p) < 1.5 for p in range(101))


def test_a_yank_serves_the_previous_good_version_until_it_is_undone(stable, http, name):
    for version in (1, 2, 3):
        stable.promote(version)
    stable.yank(3)
    assert stable.serves() == 2
    pin = resolve(http, f"{name}@3").answers[0]
    assert (pin.version, pin.offers, pin.rejected[0].cause) == (3, (), "yanked")
    stable.yank(2)
    assert stable.serves() == 1
    stable.yank(3, "DELETE")
    assert stable.serves() == 3
    assert stable.roll_back()["after"]["version"] == 1


def test_a_yank_never_revives_a_version_that_was_rolled_back(stable):
    for version in 1, 2, 1, 2:
        stable.promote(version)
    stable.roll_back()
    stable.yank(1)
    assert stable.serves() is None


def test_a_yanked_rollout_puts_every_robot_on_the_base(stable):
    stable.promote(1)
    stable.promote(2, percent=99)
    stable.yank(2)
    assert {stable.serves(f"arm-{n}") for n in range(5)} == {1}


def test_of_operators_who_saw_the_same_channel_one_wins_and_the_rest_are_told(stable, http):
    def promote(version):
        return http.post(f"{stable.path}/promote", json={"version": version, "revision": 0}).json()

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(promote, [1, 2, 3] * 2))
    (winner,) = [answer for answer in answers if "after" in answer]
    assert [answer.get("code") for answer in answers].count("channel_changed") == 5
    assert stable.serves() == winner["after"]["version"]


def test_a_refused_promotion_changes_nothing(stable, http, name):
    assert stable.promote(1, percent=10)["code"] == "no_base_version"
    stable.promote(1)
    stable.yank(3)
    log = http.get("/v1/audit", params={"program": name}).json()
    assert stable.promote(9)["code"] == "unknown_version"
    assert stable.promote(3)["code"] == "version_yanked"
    assert stable.promote(1, percent=10)["code"] == "already_serving"
    assert stable.promote(2, revision=10**30)["code"] == "channel_changed"
    for percent in (0, 101, -1, 2.5, "ten"):
        assert stable.promote(2, percent=percent)["code"] == "invalid"
    assert (stable.revision(), stable.serves()) == (1, 1)
    assert http.get("/v1/audit", params={"program": name}).json() == log


def test_a_damaged_version_needs_force(stable, lose):
    lose(stable.builds[1].manifest.executable)
    assert stable.promote(2)["code"] == "needs_force"
    assert "damaged" in stable.promote(2, force=True)["warnings"][0]


def test_the_audit_log_says_who_changed_what(stable, registry, http, name):
    stable.promote(1)
    with registry.http(registry.token("admin", name="operations")) as stable.http:
        stable.promote(2)
        stable.yank(2)
    entries = http.get("/v1/audit", params={"program": name}).json()["items"]
    assert [entry["action"] for entry in reversed(entries)] == [
        *["artifact.push", "channel.push"] * 3,
        *["channel.promote"] * 2,
        "version.yank",
    ]
    promotion = entries[1]
    assert (promotion["actor"], promotion["subject"]) == ("operations", f"{name}@stable")
    assert (promotion["before"]["version"], promotion["after"]["version"]) == (1, 2)


@pytest.mark.parametrize("change", ["UPDATE audit_log SET actor = 'x'", "DELETE FROM audit_log"])
def test_the_database_refuses_to_rewrite_the_audit_log(registry, database, change):
    registry.token("pull")
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), database.write() as connection:
        connection.exec_driver_sql(change)
