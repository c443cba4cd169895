"""The short form of the cache's model, which `make faults` runs at length."""

from tests.system.faults import cache_model


def test_good_build_on_disk_boots_and_a_withdrawn_one_never_does(depot):
    counts = cache_model.check(depot, histories=8, steps=15, seed=1)
    assert counts["boots that were promised"]
    assert counts["checks with a withdrawn build on disk"]
