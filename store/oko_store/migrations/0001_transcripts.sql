CREATE TABLE store (
    -- Names this database's keys in Redis, which other databases may share.
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);
INSERT INTO store DEFAULT VALUES;

CREATE TABLE products (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL
);
CREATE UNIQUE INDEX products_name ON products (lower(name));

CREATE TABLE sessions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text NOT NULL UNIQUE,
    runtime text NOT NULL,
    product_id bigint REFERENCES products,
    product_reason text,
    directory text,
    first_at timestamptz,
    last_at timestamptz,
    -- The last event's time, else the file's: what "newest" and "quiet" are measured by.
    active_at timestamptz,
    events integer NOT NULL DEFAULT 0
);
CREATE INDEX sessions_newest ON sessions (active_at DESC);

-- One file as it was when last read whole.
CREATE TABLE sources (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host text NOT NULL,
    path text NOT NULL,
    origin text NOT NULL CHECK (origin IN ('native', 'lake')),
    stamp text,
    session_id bigint REFERENCES sessions,
    rejected integer NOT NULL DEFAULT 0,
    rejections jsonb NOT NULL DEFAULT '[]',
    pending integer NOT NULL DEFAULT 0,
    unknown_types jsonb NOT NULL DEFAULT '{}',
    UNIQUE (host, path)
);
CREATE INDEX sources_session ON sources (session_id);

-- session_id and source_id have no foreign keys: checking two for each row would double the cost
-- of intake, and only intake writes here, holding both rows locked.
CREATE TABLE events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session_id bigint NOT NULL,
    source_id bigint NOT NULL,
    -- How its first source knows it.
    key bigint NOT NULL,
    at timestamptz,
    position integer NOT NULL,
    line integer NOT NULL,
    type text NOT NULL CHECK (type IN ('user', 'assistant', 'tool_call', 'tool_result')),
    sender text NOT NULL
        CHECK (sender IN ('operator', 'gesture', 'harness', 'agent', 'tool', 'record')),
    sidechain boolean NOT NULL,
    is_error boolean,
    -- On an operator's words: what a copy in another session shares, and whether this is the copy.
    replay_key bigint,
    copied boolean,
    tool_name text,
    call_id text,
    model text,
    extra jsonb,
    text text NOT NULL
);
CREATE INDEX events_in_order ON events (session_id, position);
CREATE INDEX events_of_operator ON events (session_id, position) WHERE sender = 'operator';
CREATE INDEX events_replays ON events (replay_key) WHERE replay_key IS NOT NULL;

-- How later sources know an event.
CREATE TABLE event_aliases (
    event_id bigint NOT NULL REFERENCES events ON DELETE CASCADE,
    key bigint NOT NULL,
    PRIMARY KEY (event_id, key)
);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0];
END $$;

CREATE TRIGGER events_keep_their_text BEFORE UPDATE OF id, text, type, sender ON events
    FOR EACH ROW EXECUTE FUNCTION refuse_change('an event''s text and sender never change');

-- An operator's words, counted once: a copy in a fork has an event but no message.
CREATE TABLE messages (
    id text PRIMARY KEY,
    event_id bigint NOT NULL UNIQUE REFERENCES events,
    session_id bigint NOT NULL REFERENCES sessions,
    ordinal integer NOT NULL DEFAULT 0,
    at timestamptz
);
CREATE INDEX messages_in_order ON messages (session_id, ordinal);
CREATE INDEX messages_by_time ON messages (at, session_id, ordinal);
