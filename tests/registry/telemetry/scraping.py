"""Read a replica's metrics as Prometheus would."""

from prometheus_client.parser import text_string_to_metric_families


def samples(http):
    families = text_string_to_metric_families(http.get("/metrics").raise_for_status().text)
    return [sample for family in families for sample in family.samples]


def total(found, name, **labels):
    return sum(s.value for s in found if s.name == name and labels.items() <= s.labels.items())
