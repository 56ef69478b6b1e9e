-- Format 2. It changes the tables, and leaves the bodies of tasks and pages to the engine.
--
-- A server of format 1 may still be up. No table or function keeps the name that it knows, and PostgreSQL looks
-- names up again once a statement has its locks, so whatever that server has prepared or sent fails from now on.

-- In the order in which the functions of format 1 take them, so that those which have begun can finish.
LOCK a2a_tasks, a2a_pages, a2a_hooks, a2a_charges, a2a_accounts, a2a_servers, a2a_identity;
DROP FUNCTION a2a_write, a2a_put_hook, a2a_spend, a2a_purge;

CREATE TABLE a2a_items (
    kind bigint, key bytea, task bytea, revision bigint NOT NULL, due bigint, body bytea NOT NULL,
    PRIMARY KEY (kind, key)
);
INSERT INTO a2a_items SELECT 1, receipt, id, 1, NULL, '' FROM a2a_tasks WHERE receipt IS NOT NULL;
INSERT INTO a2a_items
SELECT 2, task || int4send((row_number() OVER (PARTITION BY task ORDER BY id) - 1)::integer), task, 1, due, body
FROM a2a_hooks;
INSERT INTO a2a_items
SELECT 3, account, NULL, 1, NULL, convert_to(format('{"period":%s,"spent":%s}', period, spent), 'UTF8')
FROM a2a_accounts;
-- A charge that came after its task was purged would never be deleted.
INSERT INTO a2a_items
SELECT 4, effect, task, 1, NULL, '' FROM a2a_charges WHERE EXISTS (SELECT FROM a2a_tasks WHERE id = task);
DROP TABLE a2a_hooks, a2a_accounts, a2a_charges, a2a_servers;

ALTER TABLE a2a_pages RENAME TO a2a_log_pages;
ALTER TABLE a2a_log_pages RENAME bulk TO lane;
ALTER TABLE a2a_log_pages
    DROP CONSTRAINT a2a_pages_pkey, ALTER lane TYPE bigint USING lane::integer, ADD PRIMARY KEY (task, upto, lane);

DROP INDEX a2a_tasks_by_receipt, a2a_tasks_by_expiry, a2a_tasks_by_state;
ALTER TABLE a2a_tasks RENAME TO a2a_task_rows;
ALTER TABLE a2a_task_rows RENAME expires TO wake;
ALTER TABLE a2a_task_rows RENAME approver TO waits_for;
ALTER TABLE a2a_task_rows DROP receipt, ADD is_running boolean NOT NULL DEFAULT false;

ALTER TABLE a2a_identity RENAME TO a2a_agent;
CREATE TABLE a2a_leases (id bytea PRIMARY KEY, renewed timestamptz NOT NULL, steady_since timestamptz NOT NULL);

-- How many tasks there are of each sort: the sum of its rows in `a2a_counts`. A write only appends a change, so that it
-- waits for no other and touches no index. `a2a_fold_counts` alone writes the totals.
CREATE TABLE a2a_count_changes (owner bytea, waits_for bytea, state bigint, tasks bigint);
-- It has no key, so a database that publishes all of its tables would otherwise refuse to delete from it.
ALTER TABLE a2a_count_changes REPLICA IDENTITY FULL;
CREATE TABLE a2a_count_totals (
    owner bytea, waits_for bytea, state bigint, tasks bigint NOT NULL, PRIMARY KEY (owner, waits_for, state)
) WITH (fillfactor = 50);
CREATE INDEX a2a_count_totals_by_waits_for ON a2a_count_totals (waits_for);
CREATE VIEW a2a_counts AS SELECT * FROM a2a_count_totals UNION ALL SELECT * FROM a2a_count_changes;
-- Running tasks are left out, unless they wait for something. No task is marked as running yet.
CREATE FUNCTION a2a_is_counted(is_running boolean, waits_for bytea) RETURNS boolean LANGUAGE sql IMMUTABLE
AS 'SELECT NOT is_running OR waits_for IS NOT NULL';
-- What a working task waits for is left out.
CREATE FUNCTION a2a_counted_key(waits_for bytea, state bigint) RETURNS bytea LANGUAGE sql IMMUTABLE
AS $$ SELECT CASE WHEN state = 2 OR waits_for IS NULL THEN '' ELSE waits_for END $$;
INSERT INTO a2a_count_totals SELECT owner, coalesce(waits_for, ''), state, count(*) FROM a2a_task_rows GROUP BY 1, 2, 3;

-- Each function inserts tasks, then locks stored ones, then items, each in order of key. So groups of writes do not
-- deadlock.
--
-- A function locks tasks before it touches their items, and each of its statements sees what was committed
-- before that statement began. So a write that wakes items, or a deletion, sees every edit that held the task.

-- The arrays have an element for each edit, in order of kind and key. An insert expects no revision, and a delete
-- has no body. `_held` is a task that the caller has locked.
CREATE FUNCTION a2a_apply_edits(
    _held bytea, _kinds bigint[], _keys bytea[], _tasks bytea[], _revisions bigint[], _dues bigint[],
    _bodies bytea[], _expected bigint[]
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..cardinality(_kinds) LOOP
        CONTINUE WHEN _tasks[i] IS NULL OR _tasks[i] = _held;
        PERFORM FROM a2a_task_rows WHERE id = _tasks[i] FOR KEY SHARE;
        IF NOT FOUND AND _bodies[i] IS NOT NULL THEN
            RETURN false;
        END IF;
    END LOOP;
    FOR i IN 1..cardinality(_kinds) LOOP
        IF _expected[i] IS NULL THEN
            -- This waits for another insert of the key, and does nothing if that one commits.
            INSERT INTO a2a_items VALUES (_kinds[i], _keys[i], _tasks[i], _revisions[i], _dues[i], _bodies[i])
            ON CONFLICT DO NOTHING;
        ELSIF _bodies[i] IS NULL THEN
            DELETE FROM a2a_items WHERE kind = _kinds[i] AND key = _keys[i] AND revision = _expected[i];
        ELSE
            UPDATE a2a_items SET task = _tasks[i], revision = _revisions[i], due = _dues[i], body = _bodies[i]
            WHERE kind = _kinds[i] AND key = _keys[i] AND revision = _expected[i];
        END IF;
        IF NOT FOUND THEN
            RAISE no_data_found;
        END IF;
    END LOOP;
    RETURN true;
-- Catching it undoes the earlier edits.
EXCEPTION WHEN no_data_found THEN
    RETURN false;
END $$;

CREATE FUNCTION a2a_edit_items(
    _unchanged bytea, _version bigint, _kinds bigint[], _keys bytea[], _tasks bytea[], _revisions bigint[],
    _dues bigint[], _bodies bytea[], _expected bigint[]
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF _unchanged IS NOT NULL THEN
        -- This waits for a write that has begun, and makes a later one wait.
        PERFORM FROM a2a_task_rows WHERE id = _unchanged AND version = _version FOR SHARE;
        IF NOT FOUND THEN
            RETURN false;
        END IF;
    END IF;
    RETURN a2a_apply_edits(_unchanged, _kinds, _keys, _tasks, _revisions, _dues, _bodies, _expected);
END $$;

-- A statement can be held up on its way here for any time, and its server looks for the commit only for a while. So
-- a write fails once its `_deadline` has passed.
--
-- An empty array is passed as NULL, which costs less to receive. A new task whose id is taken raises `unique_violation`.
CREATE FUNCTION a2a_write_task(
    _id bytea, _version bigint, _owner bytea, _context bytea, _state bigint, _updated bigint, _is_running boolean,
    _wake bigint, _waits_for bytea, _server bytea, _body bytea, _ends bigint[], _lanes bigint[], _pages bytea[],
    _woken_kind bigint, _woken_due bigint, _kinds bigint[], _keys bytea[], _tasks bytea[], _revisions bigint[],
    _dues bigint[], _bodies bytea[], _expected bigint[], _deadline timestamptz
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    is_applied boolean;
    stored record;
BEGIN
    IF _version = 1 THEN
        INSERT INTO a2a_task_rows (id, version, owner, context, state, updated, is_running, wake, waits_for, server, body)
        VALUES (_id, 1, _owner, _context, _state, _updated, _is_running, _wake, _waits_for, _server, _body);
        IF _kinds IS NOT NULL THEN
            -- Most new tasks come with just their receipt, which leaves no earlier edit to undo.
            IF cardinality(_kinds) = 1 AND _expected[1] IS NULL AND _tasks[1] = _id THEN
                INSERT INTO a2a_items VALUES (_kinds[1], _keys[1], _id, _revisions[1], _dues[1], _bodies[1])
                ON CONFLICT DO NOTHING;
                is_applied := FOUND;
            ELSE
                is_applied := a2a_apply_edits(_id, _kinds, _keys, _tasks, _revisions, _dues, _bodies, _expected);
            END IF;
            IF NOT is_applied THEN
                DELETE FROM a2a_task_rows WHERE id = _id;
                RETURN false;
            END IF;
        END IF;
    ELSE
        -- Most writes have no edits and replace a running version, which is in no count, so they need not read it.
        IF _kinds IS NULL THEN
            UPDATE a2a_task_rows
            SET version = _version, owner = _owner, context = _context, state = _state, updated = _updated,
                is_running = _is_running, wake = _wake, waits_for = _waits_for, server = _server, body = _body
            -- `NOT` would let the planner search the index of running tasks instead of the key.
            WHERE id = _id AND version = _version - 1 AND a2a_is_counted(is_running, waits_for) IS false;
        END IF;
        IF _kinds IS NOT NULL OR NOT FOUND THEN
            -- Once the row is locked at this version, the update below cannot be refused.
            SELECT owner, waits_for, state, is_running INTO stored
            FROM a2a_task_rows WHERE id = _id AND version = _version - 1 FOR NO KEY UPDATE;
            IF NOT FOUND THEN
                RETURN false;
            END IF;
            IF _kinds IS NOT NULL THEN
                IF NOT a2a_apply_edits(_id, _kinds, _keys, _tasks, _revisions, _dues, _bodies, _expected) THEN
                    RETURN false;
                END IF;
            END IF;
            UPDATE a2a_task_rows
            SET version = _version, owner = _owner, context = _context, state = _state, updated = _updated,
                is_running = _is_running, wake = _wake, waits_for = _waits_for, server = _server, body = _body
            WHERE id = _id;
            IF a2a_is_counted(stored.is_running, stored.waits_for) THEN
                INSERT INTO a2a_count_changes
                VALUES (stored.owner, a2a_counted_key(stored.waits_for, stored.state), stored.state, -1);
            END IF;
        END IF;
    END IF;
    IF _ends IS NOT NULL THEN
        INSERT INTO a2a_log_pages SELECT _id, * FROM unnest(_ends, _lanes, _pages)
        ON CONFLICT (task, upto, lane) DO UPDATE SET body = excluded.body;
    END IF;
    IF _woken_kind IS NOT NULL THEN
        UPDATE a2a_items SET due = _woken_due WHERE task = _id AND kind = _woken_kind AND due IS NULL;
    END IF;
    IF a2a_is_counted(_is_running, _waits_for) THEN
        INSERT INTO a2a_count_changes VALUES (_owner, a2a_counted_key(_waits_for, _state), _state, 1);
    END IF;
    IF clock_timestamp() > _deadline THEN
        RAISE 'the write is past its deadline' USING ERRCODE = 'A2A01';
    END IF;
    RETURN true;
END $$;

-- Does what `a2a_write_task` would for each write of a group, in a fixed number of statements, and returns the
-- numbers of those that won. If a new task's id or an item's key is taken, it undoes them all and returns NULL.
--
-- The arrays have an element for each write, in order of id; then for each page; then for each new item, in order of
-- kind and key. `_page_writes` and `_item_writes` hold the numbers of their writes.
CREATE FUNCTION a2a_write_group(
    _server bytea, _ids bytea[], _versions bigint[], _owners bytea[], _contexts bytea[], _states bigint[],
    _updated bigint[], _is_running boolean[], _wakes bigint[], _waits_for bytea[], _task_bodies bytea[],
    _woken_kinds bigint[], _woken_dues bigint[],
    _page_writes integer[], _ends bigint[], _lanes bigint[], _pages bytea[],
    _item_writes integer[], _kinds bigint[], _keys bytea[], _tasks bytea[], _revisions bigint[], _dues bigint[],
    _bodies bytea[], _deadline timestamptz
) RETURNS integer[] LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    won integer[] := array_positions(_versions, 1::bigint);
    replacing integer[];
    -- What the replaced versions were counted as.
    old_owners bytea[];
    old_waits_for bytea[];
    old_states bigint[];
    stored record;
BEGIN
    IF cardinality(won) > 0 THEN
        -- Like the insert of items below, this waits for another insert of a key, and fails if that one commits.
        INSERT INTO a2a_task_rows (id, version, owner, context, state, updated, is_running, wake, waits_for, server, body)
        SELECT _ids[i], 1, _owners[i], _contexts[i], _states[i], _updated[i], _is_running[i], _wakes[i],
            _waits_for[i], _server, _task_bodies[i]
        FROM unnest(won) i;
    END IF;
    IF cardinality(won) < cardinality(_ids) THEN
        FOR stored IN
            SELECT array_position(_ids, id) AS number, owner, waits_for, state, is_running FROM a2a_task_rows
            WHERE id = ANY (_ids) AND version = _versions[array_position(_ids, id)] - 1
            ORDER BY id FOR NO KEY UPDATE
        LOOP
            replacing := replacing || stored.number;
            IF a2a_is_counted(stored.is_running, stored.waits_for) THEN
                old_owners := array_append(old_owners, stored.owner);
                old_waits_for := array_append(old_waits_for, stored.waits_for);
                old_states := array_append(old_states, stored.state);
            END IF;
        END LOOP;
        -- Each of these meets a row that is locked above. Unlike an update with a join, this has only one plan.
        INSERT INTO a2a_task_rows (id, version, owner, context, state, updated, is_running, wake, waits_for, server, body)
        SELECT _ids[i], _versions[i], _owners[i], _contexts[i], _states[i], _updated[i], _is_running[i], _wakes[i],
            _waits_for[i], _server, _task_bodies[i]
        FROM unnest(replacing) i
        ON CONFLICT (id) DO UPDATE
        SET version = excluded.version, owner = excluded.owner, context = excluded.context, state = excluded.state,
            updated = excluded.updated, is_running = excluded.is_running, wake = excluded.wake,
            waits_for = excluded.waits_for, server = excluded.server, body = excluded.body;
        won := won || replacing;
    END IF;
    IF _item_writes && won THEN
        INSERT INTO a2a_items SELECT _kinds[i], _keys[i], _tasks[i], _revisions[i], _dues[i], _bodies[i]
        FROM generate_series(1, cardinality(_kinds)) i WHERE _item_writes[i] = ANY (won);
    END IF;
    IF _page_writes && won THEN
        INSERT INTO a2a_log_pages SELECT _ids[_page_writes[i]], _ends[i], _lanes[i], _pages[i]
        FROM generate_series(1, cardinality(_ends)) i WHERE _page_writes[i] = ANY (won)
        ON CONFLICT (task, upto, lane) DO UPDATE SET body = excluded.body;
    END IF;
    IF 0 <= ANY (_woken_kinds) THEN
        UPDATE a2a_items SET due = _woken_dues[array_position(_ids, task)]
        WHERE task = ANY (_ids) AND array_position(_ids, task) = ANY (won)
            AND kind = _woken_kinds[array_position(_ids, task)] AND due IS NULL;
    END IF;
    INSERT INTO a2a_count_changes SELECT owner, a2a_counted_key(waits_for, state), state, sum(change) FROM (
        SELECT _owners[i], _waits_for[i], _states[i], 1 FROM unnest(won) i
        WHERE a2a_is_counted(_is_running[i], _waits_for[i])
        UNION ALL
        SELECT *, -1 FROM unnest(old_owners, old_waits_for, old_states)
    ) changes (owner, waits_for, state, change)
    GROUP BY 1, 2, 3;
    IF clock_timestamp() > _deadline THEN
        RAISE 'the write is past its deadline' USING ERRCODE = 'A2A01';
    END IF;
    RETURN won;
EXCEPTION WHEN unique_violation THEN
    RETURN NULL;
END $$;

-- Deletes a batch of the tasks' pages and, if those were the last, all the rest. Returns whether it did.
CREATE FUNCTION a2a_delete_tasks(_ids bytea[], _batch bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    deleted bigint;
BEGIN
    -- A task that is made after this is not locked, so it must be left whole.
    _ids := ARRAY(SELECT id FROM a2a_task_rows WHERE id = ANY (_ids) ORDER BY id FOR UPDATE);
    -- The last pages go first, so that a reader finds no gap in a log.
    DELETE FROM a2a_log_pages WHERE (task, upto, lane) IN (
        SELECT task, upto, lane FROM a2a_log_pages WHERE task = ANY (_ids) ORDER BY task DESC, upto DESC LIMIT _batch
    );
    GET DIAGNOSTICS deleted = ROW_COUNT;
    IF deleted = _batch THEN
        RETURN false;
    END IF;
    DELETE FROM a2a_items WHERE task = ANY (_ids);
    WITH gone AS (DELETE FROM a2a_task_rows WHERE id = ANY (_ids) RETURNING owner, waits_for, state, is_running)
    INSERT INTO a2a_count_changes SELECT owner, a2a_counted_key(waits_for, state), state, -count(*)
    FROM gone WHERE a2a_is_counted(is_running, waits_for) GROUP BY 1, 2, 3;
    RETURN true;
END $$;

-- Moves the changes into the totals. A total of nothing is deleted, since it still names an owner.
CREATE FUNCTION a2a_fold_counts() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    emptied tid[];
BEGIN
    -- One server at a time, since this locks the totals in no order.
    PERFORM pg_advisory_xact_lock('a2a_count_totals'::regclass::oid::bigint);
    WITH changes AS (DELETE FROM a2a_count_changes RETURNING *), totals AS (
        INSERT INTO a2a_count_totals AS total SELECT owner, waits_for, state, sum(tasks) FROM changes GROUP BY 1, 2, 3
        ON CONFLICT (owner, waits_for, state) DO UPDATE SET tasks = total.tasks + excluded.tasks
        RETURNING ctid, tasks
    )
    SELECT array_agg(ctid) INTO emptied FROM totals WHERE tasks = 0;
    DELETE FROM a2a_count_totals WHERE ctid = ANY (emptied);
    RETURN true;
END $$;
