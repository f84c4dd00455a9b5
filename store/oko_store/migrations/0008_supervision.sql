ALTER TABLE roles
    ADD COLUMN socket text,
    -- The pane's own process, if tmux could be read at the adoption.
    ADD COLUMN pane_pid integer,
    ADD COLUMN pane_started double precision;

ALTER TABLE repairs ADD COLUMN model text;

-- Written before anything is typed, so that intake can never take the turn for the operator's.
CREATE TABLE sends (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('send-' || number::text) STORED PRIMARY KEY,
    session text NOT NULL,
    sender text,
    kind text NOT NULL CHECK (kind IN ('instruction', 'redirect', 'review')),
    defect_id text REFERENCES defects ON DELETE SET NULL,
    text text NOT NULL,
    channel text NOT NULL CHECK (channel IN ('pane', 'inbox')),
    -- Why it was not typed.
    note text,
    path text,
    position integer NOT NULL,
    sent_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    delivered_at timestamptz,
    event_id bigint REFERENCES events ON DELETE SET NULL,
    -- One column on the instruction itself, so that it cannot be charged twice.
    charged_at timestamptz
);
CREATE INDEX sends_to_session ON sends (session);
CREATE INDEX sends_on_defect ON sends (defect_id) WHERE defect_id IS NOT NULL;
CREATE INDEX sends_of_event ON sends (event_id) WHERE event_id IS NOT NULL;

CREATE TABLE inbox_readers (
    session text PRIMARY KEY,
    read_at timestamptz NOT NULL
);

-- A supervisor's own account of a digest.
CREATE TABLE session_readings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session text NOT NULL,
    read_by text NOT NULL,
    text text NOT NULL,
    places text[] NOT NULL CHECK (cardinality(places) > 0),
    since timestamptz NOT NULL,
    until timestamptz NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX session_readings_of_session ON session_readings (session);

CREATE TABLE interruptions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz DEFAULT now(),
    session text NOT NULL,
    by text NOT NULL,
    how text NOT NULL CHECK (how IN ('interrupted', 'ended')),
    reason text,
    state text,
    tool text,
    input text,
    since timestamptz,
    seconds double precision,
    shape text,
    norm double precision
);
CREATE INDEX interruptions_of_session ON interruptions (session);

CREATE TABLE charges (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('charge-' || number::text) STORED PRIMARY KEY,
    product_id bigint NOT NULL REFERENCES products,
    repository text NOT NULL,
    -- The one that was built.
    revision text NOT NULL,
    path text NOT NULL,
    line integer NOT NULL,
    message text NOT NULL,
    -- The one that last changed that line.
    commit text,
    session text,
    model text,
    unresolved text,
    -- Who named its session, or said that it has none.
    assigned_by text,
    imported_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX charges_once
    ON charges (repository, coalesce(commit, revision), md5(path), line, md5(message));
