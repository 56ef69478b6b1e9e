-- Format 2. It changes the tables, and leaves the bodies of tasks and pages to the engine.
--
-- The tables take the names that they have in PostgreSQL, since the two share their queries.

-- These go first, so that what follows fills their pages before the file grows.
DROP INDEX a2a_tasks_by_receipt;
DROP INDEX a2a_tasks_by_expiry;
DROP INDEX a2a_tasks_by_state;

CREATE TABLE a2a_items (
    kind INTEGER NOT NULL, key BLOB NOT NULL, task BLOB, revision INTEGER NOT NULL, due INTEGER, body BLOB NOT NULL,
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;
INSERT INTO a2a_items SELECT 1, receipt, id, 1, NULL, x'' FROM a2a_tasks WHERE receipt IS NOT NULL ORDER BY receipt;
INSERT INTO a2a_items
SELECT 2, unhex(hex(task) || printf('%08X', row_number() OVER (PARTITION BY task ORDER BY id) - 1)), task, 1, due, body
FROM a2a_hooks;
INSERT INTO a2a_items
SELECT 3, account, NULL, 1, NULL, CAST(printf('{"period":%d,"spent":%d}', period, spent) AS BLOB) FROM a2a_accounts;
-- A charge that came after its task was purged would never be deleted.
INSERT INTO a2a_items
SELECT 4, effect, task, 1, NULL, x'' FROM a2a_charges WHERE EXISTS (SELECT 1 FROM a2a_tasks WHERE id = task);
DROP TABLE a2a_hooks;
DROP TABLE a2a_accounts;
DROP TABLE a2a_charges;

CREATE TABLE a2a_log_pages (
    task BLOB NOT NULL, upto INTEGER NOT NULL, lane INTEGER NOT NULL, body BLOB NOT NULL, UNIQUE (task, upto, lane)
);
-- Each row moves into the room that it has just left. A copy of the table would need as much again.
CREATE TRIGGER a2a_move_page AFTER DELETE ON a2a_pages BEGIN
    INSERT INTO a2a_log_pages VALUES (old.task, old.upto, old.bulk, old.body);
END;
DELETE FROM a2a_pages;
DROP TABLE a2a_pages;

ALTER TABLE a2a_tasks RENAME TO a2a_task_rows;
ALTER TABLE a2a_task_rows RENAME COLUMN expires TO wake;
ALTER TABLE a2a_task_rows RENAME COLUMN approver TO waits_for;
ALTER TABLE a2a_task_rows DROP COLUMN receipt;
ALTER TABLE a2a_task_rows ADD COLUMN is_running INTEGER NOT NULL DEFAULT 0;

-- How many tasks there are, so that a list need not count them. `waits_for` is empty for none. No row holds a zero.
-- Running tasks with no `waits_for` are left out, and no task is marked as running yet.
CREATE TABLE a2a_counts (
    owner BLOB NOT NULL, waits_for BLOB NOT NULL, state INTEGER NOT NULL, tasks INTEGER NOT NULL,
    PRIMARY KEY (owner, waits_for, state)
) WITHOUT ROWID;
INSERT INTO a2a_counts SELECT owner, coalesce(waits_for, x''), state, count(*) FROM a2a_task_rows GROUP BY 1, 2, 3;
CREATE INDEX a2a_counts_by_waits_for ON a2a_counts (waits_for) WHERE length(waits_for) > 0;

ALTER TABLE a2a_identity RENAME TO a2a_agent;
