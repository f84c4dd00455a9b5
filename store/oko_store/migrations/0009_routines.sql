CREATE TABLE routines (
    name text PRIMARY KEY,
    every_seconds integer NOT NULL CHECK (every_seconds > 0),
    paused boolean NOT NULL DEFAULT false,
    -- Its last tick, or else when a fleet first saw it. The next is one interval later.
    counted_from timestamptz
);
INSERT INTO routines (name, every_seconds) VALUES
    ('transcript-reflection', 900), ('task-control', 900), ('index-sync', 900),
    ('instruction-settlement', 300), ('shape-reconciliation', 900), ('signals', 900),
    ('prune', 86400);

ALTER TABLE store
    ADD COLUMN daily_tokens bigint NOT NULL DEFAULT 1000000,
    ADD COLUMN keep_days integer NOT NULL DEFAULT 30;

-- What ticks have spent, and what their calls in flight are expected to. Days are UTC's.
CREATE TABLE unattended_spending (
    day date PRIMARY KEY,
    tokens bigint NOT NULL
);

ALTER TABLE passes
    ADD COLUMN routine text REFERENCES routines,
    -- A tick started it, and no person.
    ADD COLUMN unattended boolean NOT NULL DEFAULT false;
CREATE UNIQUE INDEX routines_never_overlap ON passes (routine) WHERE ended_at IS NULL;
CREATE INDEX passes_of_routine ON passes (routine, number) WHERE routine IS NOT NULL;

-- An adopted session as its own host last saw it, for the hosts that cannot.
CREATE TABLE sightings (
    session text PRIMARY KEY,
    alive boolean,
    cwd text,
    unreadable text,
    product text,
    state text,
    since timestamptz,
    transcript_unread text,
    seen_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
