-- The store's tables and routines. Nothing here names the schema, so it can be renamed or
-- restored under another name: each transaction is told the name, and passes it to enter().
--
-- No statement joins a table. The server keeps a routine's plans, and a join that was planned
-- while a table was tiny reads all of it for each row, however large it has since become.

-- One row for each migration that has been applied, with the format of the records from then on.
-- Its name marks the schema as a store, and a lock on it puts commits in order.
CREATE TABLE toolgate_migrations (number bigint PRIMARY KEY, format bigint NOT NULL);

-- PostgreSQL's default is to vacuum when a fifth of a table is dead, which leaves the heads of
-- queues buried in dead rows. Cutting a table's file short needs a lock that would stop commits.
CREATE TABLE records (key bytea PRIMARY KEY, version bigint NOT NULL, value bytea NOT NULL)
WITH (toast_tuple_target = 8160, vacuum_truncate = off, toast.vacuum_truncate = off,
      autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 2000);
-- Values are mostly ciphertext, which does not compress.
ALTER TABLE records ALTER value SET STORAGE EXTERNAL;

CREATE TABLE members (index bytea, value bytea, PRIMARY KEY (index, value))
WITH (vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_cost_limit = 2000);

CREATE TABLE log (number bigint PRIMARY KEY, entry bytea NOT NULL)
WITH (vacuum_truncate = off, toast.vacuum_truncate = off,
      autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_limit = 2000);

-- Commits are numbered by serial, and this has the newest of each writer: see history.go.
-- The key moves on with each commit, so finding a row never means walking over its dead versions.
CREATE TABLE writers (serial bigint PRIMARY KEY, id bigint NOT NULL)
WITH (vacuum_truncate = off, autovacuum_vacuum_scale_factor = 0);

-- The IDs of recent changes, so that one whose reply was lost is not applied twice. They are
-- forgotten a generation at a time, by emptying its partition, which leaves nothing to vacuum.
CREATE TABLE recent (id bigint, generation bigint, PRIMARY KEY (id, generation)) PARTITION BY LIST (generation);
CREATE TABLE recent_0 PARTITION OF recent FOR VALUES IN (0) WITH (autovacuum_enabled = off);
CREATE TABLE recent_1 PARTITION OF recent FOR VALUES IN (1) WITH (autovacuum_enabled = off);

-- One row: the generation that new IDs join, and when it is to end.
-- Without a key it could not be updated in a database that publishes all its tables.
CREATE TABLE generation (number bigint PRIMARY KEY, ends timestamptz NOT NULL);
INSERT INTO generation VALUES (0, now());

-- Begins each transaction. Its settings end with the transaction, so a pooler may share the connection.
CREATE FUNCTION enter(store name, allow_loss boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ignored text;
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'the server is a standby';
    END IF;
    -- Every statement is meant to go by a key, whatever the statistics say of a table that has since grown.
    ignored := set_config('search_path', quote_ident(store) || ', pg_temp', true)
        || set_config('enable_seqscan', 'off', true) || set_config('enable_bitmapscan', 'off', true)
        || set_config('jit', 'off', true)
        -- Only a warning tells that the wait for a standby was cut short.
        || set_config('client_min_messages', 'warning', true);
    IF NOT allow_loss AND current_setting('synchronous_commit') <> 'remote_apply' THEN
        ignored := set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

-- Returns the newest commit, and whether all those that the caller has seen are still here.
CREATE FUNCTION head(seen_writers bigint[], seen_serials bigint[], OUT last_writer bigint, OUT last_serial bigint, OUT intact boolean)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    SELECT id, serial INTO last_writer, last_serial FROM writers ORDER BY serial DESC LIMIT 1;
    IF NOT FOUND THEN
        last_writer := 0;
        last_serial := 0;
    END IF;
    intact := true;
    FOR n IN 1 .. cardinality(seen_writers) LOOP
        CONTINUE WHEN seen_writers[n] = last_writer AND seen_serials[n] <= last_serial;
        intact := intact AND EXISTS (SELECT FROM writers WHERE serial >= seen_serials[n] AND id = seen_writers[n]);
    END LOOP;
END $$;

-- Ends a read that will be acted on, and returns what head() does.
--
-- A commit shows before a synchronous standby has it if its wait was cancelled, or the server restarted.
-- So a read that may have seen a commit which is new to the caller writes an empty message to the WAL.
-- That makes its own transaction wait for the standby, and needs no lock and no right to write.
CREATE FUNCTION confirm(seen_writers bigint[], seen_serials bigint[], OUT last_writer bigint, OUT last_serial bigint, OUT intact boolean)
LANGUAGE plpgsql AS $$
DECLARE
    newest record := head(seen_writers, seen_serials);
BEGIN
    last_writer := newest.last_writer;
    last_serial := newest.last_serial;
    intact := newest.intact;
    IF current_setting('synchronous_standby_names') <> '' AND last_serial <> ALL (seen_serials) THEN
        PERFORM pg_logical_emit_message(true, 'toolgate', '');
    END IF;
END $$;

-- Returns a letter for each change: a if it is to be applied, r if it has been already, or c for a conflict.
--
-- Each record that some change expects has a slot, which is its place in keys. A change's checks say what
-- slots must hold, and its sets what they hold after it. Those of change n end at check_ends[n] and set_ends[n].
CREATE FUNCTION judge(
    ids bigint[], keys bytea[],
    check_ends bigint[], check_slots bigint[], check_versions bigint[],
    set_ends bigint[], set_slots bigint[], set_versions bigint[]
) RETURNS "char"[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    repeated bigint[] := ARRAY(SELECT id FROM recent WHERE id = ANY (ids));
    versions bigint[] := ARRAY(
        SELECT coalesce((SELECT version FROM records WHERE key = slot.key), 0)
        FROM unnest(keys) WITH ORDINALITY AS slot (key, n) ORDER BY n);
    verdicts "char"[] := '{}';
    verdict "char";
BEGIN
    FOR n IN 1 .. cardinality(ids) LOOP
        verdict := CASE WHEN ids[n] = ANY (repeated) THEN 'r'::"char" ELSE 'a'::"char" END;
        FOR i IN coalesce(check_ends[n - 1], 0) + 1 .. check_ends[n] LOOP
            IF verdict = 'a' AND versions[check_slots[i]] <> check_versions[i] THEN
                verdict := 'c';
            END IF;
        END LOOP;
        verdicts[n] := verdict;
        CONTINUE WHEN verdict <> 'a';
        FOR i IN coalesce(set_ends[n - 1], 0) + 1 .. set_ends[n] LOOP
            versions[set_slots[i]] := set_versions[i];
        END LOOP;
    END LOOP;
    RETURN verdicts;
END $$;

-- Writes the records of the applied changes. A NULL value deletes, and a key's last write wins.
CREATE FUNCTION write_records(verdicts "char"[], ids bigint[], changes bigint[], keys bytea[], contents bytea[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH last AS (
        SELECT DISTINCT ON (key) key, ids[change] AS version, value
        FROM unnest(changes, keys, contents) WITH ORDINALITY AS write (change, key, value, n)
        WHERE verdicts[change] = 'a' ORDER BY key, n DESC
    ), deleted AS (
        DELETE FROM records WHERE key = ANY (ARRAY(SELECT key FROM last WHERE value IS NULL))
    )
    INSERT INTO records SELECT * FROM last WHERE value IS NOT NULL
    ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value;
END $$;

-- Adds and removes the members of the applied changes, in the same way.
CREATE FUNCTION write_members(verdicts "char"[], changes bigint[], indexes bytea[], contents bytea[], adds boolean[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    WITH last AS (
        SELECT DISTINCT ON (index, value) index, value, added
        FROM unnest(changes, indexes, contents, adds) WITH ORDINALITY AS write (change, index, value, added, n)
        WHERE verdicts[change] = 'a' ORDER BY index, value, n DESC
    ), removed AS (
        DELETE FROM members WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM members WHERE index = last.index AND value = last.value) FROM last WHERE NOT added))
    )
    INSERT INTO members SELECT index, value FROM last WHERE added ON CONFLICT DO NOTHING;
END $$;

-- Appends the entries of the applied changes, and trims the log. The entries of change n end at entry_ends[n].
CREATE FUNCTION write_log(verdicts "char"[], trims bigint[], entry_ends bigint[], entries bytea[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    size bigint := coalesce((SELECT number + 1 FROM log ORDER BY number DESC LIMIT 1), 0);
    keep_from bigint := 0;
    numbers bigint[] := array_fill(-1, ARRAY[cardinality(entries)]);
BEGIN
    FOR n IN 1 .. cardinality(verdicts) LOOP
        CONTINUE WHEN verdicts[n] <> 'a';
        FOR i IN coalesce(entry_ends[n - 1], 0) + 1 .. entry_ends[n] LOOP
            numbers[i] := greatest(size, trims[n]);
            size := numbers[i] + 1;
        END LOOP;
        keep_from := greatest(keep_from, least(trims[n], size - 1));
    END LOOP;
    INSERT INTO log SELECT * FROM unnest(numbers, entries) AS appended (number, entry) WHERE number >= 0;
    IF keep_from > 0 THEN
        DELETE FROM log WHERE number < keep_from;
    END IF;
END $$;

-- Remembers the IDs of the changes that were applied or repeated. IDs age by commits
-- rather than by the clock alone, so those from just before an outage are still known when it ends.
CREATE FUNCTION remember(verdicts "char"[], ids bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    current generation;
BEGIN
    SELECT * INTO current FROM generation;
    IF clock_timestamp() > current.ends THEN
        BEGIN
            EXECUTE format('LOCK recent_%1$s NOWAIT; TRUNCATE recent_%1$s', 1 - current.number);
            UPDATE generation SET number = 1 - number, ends = clock_timestamp() + interval '75 seconds' RETURNING * INTO current;
        EXCEPTION WHEN lock_not_available OR disk_full THEN
            -- A backup is reading the table, or there is no room for its new files.
            UPDATE generation SET ends = clock_timestamp() + interval '10 seconds';
        END;
    END IF;
    INSERT INTO recent SELECT id, current.number FROM unnest(ids, verdicts) AS change (id, verdict) WHERE verdict = 'a';
    IF 'r' = ANY (verdicts) THEN
        INSERT INTO recent SELECT id, current.number FROM unnest(ids, verdicts) AS change (id, verdict) WHERE verdict = 'r'
        ON CONFLICT DO NOTHING;
    END IF;
END $$;

-- Applies a batch of changes, each whole or not at all. It returns the commit's serial and the
-- letters from judge(), or NULLs if the store has lost a commit that the caller has seen.
--
-- It is a procedure so that it can commit by itself. The lock is taken and released within one
-- message from the client, so a gateway that freezes or is cut off cannot keep it from the others.
CREATE PROCEDURE commit_batch(
    store name, allow_loss boolean, known_migration bigint, known_format bigint,
    seen_writers bigint[], seen_serials bigint[], writer bigint, previous_serial bigint,
    channel text, sender text,
    ids bigint[], expected_keys bytea[],
    check_ends bigint[], check_slots bigint[], check_versions bigint[],
    set_ends bigint[], set_slots bigint[], set_versions bigint[],
    record_changes bigint[], record_keys bytea[], record_values bytea[],
    member_changes bigint[], member_indexes bytea[], member_values bytea[], member_adds boolean[],
    trims bigint[], entry_ends bigint[], entries bytea[],
    topic_changes bigint[], topics bytea[],
    OUT new_serial bigint, OUT letters text
) LANGUAGE plpgsql AS $$
DECLARE
    newest record;
    verdicts "char"[];
BEGIN
    -- Whatever the database's default, each statement must see what was committed during the wait for the lock.
    COMMIT;
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    PERFORM set_config('search_path', quote_ident(store) || ', pg_temp', true), set_config('lock_timeout', '3s', true),
        set_config('plan_cache_mode', 'force_generic_plan', true), set_config('work_mem', '32MB', true);
    PERFORM enter(store, allow_loss);
    IF NOT allow_loss AND 'off' IN (current_setting('fsync'), current_setting('full_page_writes')) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'fsync or full_page_writes is now off; set both to on';
    END IF;

    LOCK toolgate_migrations IN EXCLUSIVE MODE;
    IF EXISTS (SELECT FROM toolgate_migrations WHERE number > known_migration OR format > known_format) THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'a newer gateway has upgraded the store; run a newer gateway';
    END IF;
    newest := head(seen_writers, seen_serials);
    IF NOT newest.intact THEN
        COMMIT;
        RETURN;
    END IF;

    verdicts := judge(ids, expected_keys, check_ends, check_slots, check_versions, set_ends, set_slots, set_versions);
    PERFORM write_records(verdicts, ids, record_changes, record_keys, record_values),
        write_members(verdicts, member_changes, member_indexes, member_values, member_adds),
        write_log(verdicts, trims, entry_ends, entries),
        remember(verdicts, ids);

    -- This is written even if no change is applied, so that no verdict is given before the standbys have what it rests on.
    new_serial := newest.last_serial + 1;
    UPDATE writers SET serial = new_serial WHERE serial = previous_serial AND id = writer;
    IF NOT FOUND THEN
        INSERT INTO writers VALUES (new_serial, writer);
        DELETE FROM writers WHERE serial <= (SELECT serial FROM writers ORDER BY serial DESC OFFSET 10000 LIMIT 1);
    END IF;

    -- A payload is text of under 8,000 bytes: the sender, then topics in hex.
    PERFORM pg_notify(channel, sender || string_agg(word, '' ORDER BY n)) FROM (
        SELECT n, ' ' || encode(topic, 'hex') AS word, sum(2 * length(topic) + 1) OVER (ORDER BY n) / 4000 AS part
        FROM unnest(topic_changes, topics) WITH ORDINALITY AS wake (change, topic, n)
        WHERE verdicts[change] = 'a' AND length(topic) < 1900
    ) AS words GROUP BY part ORDER BY part;

    letters := array_to_string(verdicts, '');
    COMMIT;
END $$;
