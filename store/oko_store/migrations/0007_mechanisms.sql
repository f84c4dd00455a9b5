-- A merged product keeps its row, so that its name still leads to the one that it joined.
ALTER TABLE products ADD COLUMN merged_into bigint REFERENCES products;

CREATE TABLE product_map (
    folder text PRIMARY KEY,
    product_id bigint NOT NULL REFERENCES products
);

CREATE TABLE shapes (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('shape-' || number::text) STORED PRIMARY KEY,
    product_id bigint NOT NULL REFERENCES products,
    name text NOT NULL,
    -- The name without its case and punctuation: two spellings of it are one shape.
    spelling text NOT NULL,
    words tsvector GENERATED ALWAYS AS (to_tsvector('english', name)) STORED,
    merged_into text REFERENCES shapes ON DELETE CASCADE,
    UNIQUE (product_id, spelling)
);

ALTER TABLE defects
    ADD COLUMN product_id bigint REFERENCES products,
    ADD COLUMN shape_id text REFERENCES shapes,
    -- The signal that recorded it. Such a class defect is no instance of its shape.
    ADD COLUMN signal text,
    ADD COLUMN owner text,
    ADD COLUMN surface text,
    ADD COLUMN category text,
    ADD COLUMN found_in text,
    ADD COLUMN impact text,
    ADD COLUMN repair text;
CREATE INDEX defects_of_shape ON defects (shape_id);
CREATE INDEX defects_of_product ON defects (product_id, state);

-- The defects that count towards a shape, each with the session that first showed it.
CREATE VIEW instances AS
SELECT d.id, d.number, d.shape_id, d.product_id, d.state, first.session_id, first.judgment_id
FROM defects d, LATERAL (
    SELECT q.session_id, v.judgment_id FROM defect_evidence v JOIN subjects q ON q.id = v.subject_id
    WHERE v.defect_id = d.id ORDER BY v.stands DESC, q.id LIMIT 1) first
WHERE d.signal IS NULL AND d.state IN ('open', 'repaired', 'closed');

CREATE TABLE reviews (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    defect_id text NOT NULL REFERENCES defects ON DELETE CASCADE,
    repository text NOT NULL,
    commit text NOT NULL,
    judgment_id bigint NOT NULL REFERENCES judgments ON DELETE CASCADE,
    -- Null if the repair replaced nothing that could stand elsewhere.
    construct text,
    paths_found text[] NOT NULL,
    paths_present text[] NOT NULL,
    -- The same as `paths_present`, at the latest descendant that a review of its shape has swept.
    paths_remaining text[] NOT NULL,
    swept_commit text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (defect_id, commit)
);

CREATE TABLE repairs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    defect_id text NOT NULL REFERENCES defects ON DELETE CASCADE,
    repository text NOT NULL,
    checkout text NOT NULL,
    commit text NOT NULL,
    detail text NOT NULL,
    repaired_by text,
    at timestamptz NOT NULL DEFAULT now(),
    released_in text,
    reopened_at timestamptz
);
CREATE UNIQUE INDEX repairs_standing ON repairs (defect_id) WHERE reopened_at IS NULL;

-- Each adoption ends the one before it, so the tree at any past time can be read.
CREATE TABLE roles (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- No foreign keys: a session can be adopted before it has written a line.
    session text NOT NULL,
    role text NOT NULL CHECK (role IN ('executor', 'supervisor')),
    supervisor text,
    host text NOT NULL,
    pid integer,
    process_started double precision,
    pane text,
    cwd text,
    since timestamptz NOT NULL,
    until timestamptz
);
CREATE UNIQUE INDEX roles_current ON roles (session) WHERE until IS NULL;

ALTER TABLE tasks
    ADD COLUMN owner text,
    -- Its owner has taken it up, and was not only assigned it.
    ADD COLUMN claimed boolean NOT NULL DEFAULT false,
    ADD COLUMN version integer NOT NULL DEFAULT 1;
CREATE INDEX tasks_of_owner ON tasks (owner) WHERE owner IS NOT NULL;

CREATE TABLE task_history (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_id text NOT NULL REFERENCES tasks ON DELETE CASCADE,
    change text NOT NULL,
    note text,
    changed_by text NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX task_history_of_task ON task_history (task_id);

CREATE TABLE mechanisms (
    task_id text PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    shape_id text NOT NULL UNIQUE REFERENCES shapes,
    state text NOT NULL DEFAULT 'ready' CHECK (state IN ('ready', 'done', 'dropped')),
    members text[] NOT NULL DEFAULT '{}',
    paths_found text[] NOT NULL DEFAULT '{}',
    paths_remaining text[] NOT NULL DEFAULT '{}',
    missing text[] NOT NULL DEFAULT '{}',
    -- A new instance clears both of these.
    journey_id bigint REFERENCES judgments ON DELETE SET NULL,
    dropped_by text,
    -- Why it has no owner that can be relied on.
    pending_cause text,
    opened_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE blockers (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('blocker-' || number::text) STORED PRIMARY KEY,
    waiting text NOT NULL,
    cause text NOT NULL CHECK (cause <> waiting),
    reason text,
    added_by text NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now(),
    resolved_at timestamptz
);
CREATE UNIQUE INDEX blockers_open ON blockers (waiting, cause) WHERE resolved_at IS NULL;

CREATE TABLE signals (
    name text PRIMARY KEY,
    measure text NOT NULL,
    window_hours double precision,
    level double precision NOT NULL,
    shape_id text NOT NULL REFERENCES shapes,
    title text NOT NULL,
    impact text NOT NULL,
    mechanism text NOT NULL,
    priority text NOT NULL,
    declared_by text NOT NULL,
    declared_at timestamptz NOT NULL DEFAULT now()
);
