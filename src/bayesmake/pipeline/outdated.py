"""Which stored results a reader must not take as current."""

from bayesmake.pipeline.plan import Plan, task_key


def outdated(plan: Plan) -> set[str]:
    """Fewer than the plan's stale tasks: a failure will be tried again, but what was made despite it still holds."""
    records, found = plan.records(plan.tasks), set[str]()
    for id, task in plan.tasks.items():
        if id in plan.stale and (record := records[id]) and record.is_result:
            holds = found.isdisjoint(task.reads) and plan.current.holds(record, task_key(task, records))
            found.update([] if holds else [id])
    return found
