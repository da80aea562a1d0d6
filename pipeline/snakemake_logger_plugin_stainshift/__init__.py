"""The logger plugin through which Snakemake tells `stainshift run` of its jobs."""

from logging import LogRecord

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from stainshift.launch import events

WITHOUT_WORK = "all", "total"
"""Rows of Snakemake's statistics that stand for no job of the plan."""


class LogHandler(LogHandlerBase):
    writes_to_stream = writes_to_file = has_formatter = needs_rulegraph = False
    has_filter = True

    def __post_init__(self) -> None:
        self._names: dict[int, str] = {}

    def _record(self, kind: events.Kind, number: int, text: str = "") -> None:
        if number in self._names:
            events.record(kind, [self._names[number]], text)

    def emit(self, record: LogRecord) -> None:
        told = vars(record)
        match told.get("event"):
            case LogEvent.RUN_INFO:
                counts = {rule: count for rule, count in told["stats"].items() if rule not in WITHOUT_WORK}
                events.record("planned", [rule for rule, count in counts.items() for _ in range(count)])
            case LogEvent.JOB_INFO if told["rule_name"] not in WITHOUT_WORK:
                self._names[told["jobid"]] = told["wildcards"].get("job") or told["rule_name"]
                self._record("started", told["jobid"])
            case LogEvent.JOB_FINISHED:
                self._record("finished", told["job_id"])
            case LogEvent.JOB_ERROR:
                self._record("failed", told["jobid"], *told["log"][:1])
