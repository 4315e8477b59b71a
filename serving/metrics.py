"""The figures at `/metrics`. No label holds anything that a client wrote."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours = {"namespace": "compm", "registry": self.registry}
        self.requests = Counter("requests", "Requests to the model, by their status", ["status"], **ours)
        self.seconds = Histogram("request_seconds", "The time taken to answer a request", **ours)
        self.queue = Gauge("queue_size", "Requests that are accepted and not yet answered", **ours)
        self.batch_size = Histogram("batch_size", "Requests in a batch", buckets=[2**n for n in range(8)], **ours)
        self.turns = Counter("turns_read", "Turns that were read into a conversation's cached state", **ours)
        self.hits = Counter("cache_hits", "Requests that continued a cached conversation", **ours)
        self.misses = Counter("cache_misses", "Requests whose conversation was read from its start", **ours)
        self.cache_bytes = Gauge("cache_bytes", "The memory that cached conversations hold", **ours)
