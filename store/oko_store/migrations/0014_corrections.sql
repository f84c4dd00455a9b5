-- An event that was misread, or whose record was edited, keeps its text and its citations. It has
-- no part in its session's order, and `position` only says where it stood.
ALTER TABLE events
    ADD COLUMN superseded boolean NOT NULL DEFAULT false,
    -- That of the first event that it supersedes, which the copies in other sessions may still have.
    ADD COLUMN first_replay_key bigint;
CREATE INDEX events_first_replays ON events (first_replay_key) WHERE first_replay_key IS NOT NULL;
CREATE VIEW current_events AS SELECT * FROM events WHERE NOT superseded;
CREATE INDEX events_imported ON events (session_id)
    WHERE sender = 'operator' AND extra ? 'imported_from';

ALTER TABLE sources
    -- Of the bytes that were read. Null if the file has lost events, and must be read whole.
    ADD COLUMN checksum bytea,
    -- Where a read can go on while those bytes are unchanged.
    ADD COLUMN checkpoint bytea;

-- Whether the prompts of a run that a program started are the operator's messages.
ALTER TABLE store ADD COLUMN scripts_count boolean NOT NULL DEFAULT false;

CREATE OR REPLACE FUNCTION model_near(said events) RETURNS text LANGUAGE sql STABLE
SET enable_sort = off AS $$
    SELECT coalesce(
        (SELECT model FROM current_events
         WHERE session_id = said.session_id AND position > said.position
           AND sender = 'agent' AND type <> 'user' AND NOT sidechain ORDER BY position LIMIT 1),
        (SELECT model FROM current_events
         WHERE session_id = said.session_id AND position < said.position
           AND sender = 'agent' AND type <> 'user' AND NOT sidechain
         ORDER BY position DESC LIMIT 1))
$$;
