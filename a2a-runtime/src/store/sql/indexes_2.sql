-- The indexes that format 2 adds. They are partial, so that a row is only in those that it can be found by.

-- Each task is in exactly one of these two, so finding the running ones costs a write nothing more.
CREATE INDEX a2a_tasks_at_rest ON a2a_task_rows (state, updated, id) WHERE NOT is_running;
-- This one stays small enough to sort. It begins with the owner, so that no count walks another owner's steps.
CREATE INDEX a2a_tasks_running ON a2a_task_rows (owner, state, waits_for) WHERE is_running;

CREATE INDEX a2a_tasks_by_wake ON a2a_task_rows (wake, id) WHERE wake IS NOT NULL;
CREATE INDEX a2a_items_by_task ON a2a_items (task, kind) WHERE task IS NOT NULL;
CREATE INDEX a2a_items_by_due ON a2a_items (kind, due, key) WHERE due IS NOT NULL;
