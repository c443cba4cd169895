"""Look into a registry, and work on it through a replica in this process."""

from datetime import timedelta

from jaxdepot.protocol.maintenance import GcRequest, Retention
from jaxdepot_registry.access.callers import REGISTRY
from jaxdepot_registry.database import now
from jaxdepot_registry.maintenance import collection

HARSH = "gc --keep-versions 1 --keep-days 0 --keep-rollbacks 1"
HARSHLY = Retention(keep_versions=1, keep_days=0, keep_rollbacks=1)
LONG_AGO = now() - timedelta(days=400)


def kept(http, name):
    return sorted(v["version"] for v in http.get(f"/v1/programs/{name}/versions").json()["items"])


def is_whole(http, build):
    return all(http.get(f"/v1/blobs/{d}").content == data for d, data in build.blobs.items())


def change(replica, statement):
    with replica.database.write() as connection:
        connection.execute(statement)


def write(replica, key, data):
    writer = replica.store.writer(key)
    writer.write(data)
    writer.commit()


def collect(replica, dry_run=False):
    steps = [collection.collect(replica, REGISTRY, GcRequest(dry_run, HARSHLY))]
    while cursor := steps[-1].next:
        steps.append(collection.collect(replica, REGISTRY, GcRequest(dry_run, HARSHLY, cursor)))
    return steps
