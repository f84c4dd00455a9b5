-- The state of the session that its windows of calls, and its tasks, were last made from.
ALTER TABLE sessions ADD COLUMN surveyed text, ADD COLUMN derived text;

-- The answered asks that the pass kept as steering, and those that it could not.
ALTER TABLE passes ADD COLUMN answers jsonb;

CREATE TABLE tasks (
    id text PRIMARY KEY,
    message_id text UNIQUE REFERENCES messages ON DELETE CASCADE,
    -- Its message no longer reads as a task, and nobody had marked or linked it.
    withdrawn boolean NOT NULL DEFAULT false
);

-- The task that was in progress when a message was sent.
CREATE TABLE carriage (
    message_id text PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    task_id text NOT NULL REFERENCES tasks ON DELETE CASCADE
);
CREATE INDEX carriage_of_task ON carriage (task_id);

CREATE TABLE links (
    message_id text NOT NULL REFERENCES messages ON DELETE CASCADE,
    task_id text REFERENCES tasks ON DELETE CASCADE,
    -- No foreign key: the audit must name a link whose defect has gone.
    defect_id text,
    target text GENERATED ALWAYS AS (coalesce(task_id, defect_id)) STORED,
    linked_by text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (message_id, target),
    CHECK (num_nonnulls(task_id, defect_id) = 1)
);
CREATE INDEX links_of_task ON links (task_id);

-- The operator's own word on a task. The latest stands; `ready` hands it back to the model.
CREATE TABLE task_marks (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_id text NOT NULL REFERENCES tasks ON DELETE CASCADE,
    state text NOT NULL CHECK (state IN ('ready', 'done', 'not_done', 'dropped')),
    reason text,
    missing text[] NOT NULL,
    marked_by text NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX task_marks_of_task ON task_marks (task_id, id);

CREATE VIEW standing_marks AS
SELECT * FROM task_marks k
WHERE state <> 'ready'
  AND NOT EXISTS (SELECT FROM task_marks WHERE task_id = k.task_id AND id > k.id)
  -- The operator's later correction takes back their own `done`.
  AND NOT (state = 'done' AND EXISTS (
      SELECT FROM (SELECT message_id FROM carriage WHERE task_id = k.task_id
                   UNION ALL SELECT message_id FROM links WHERE task_id = k.task_id) tie
      JOIN messages m ON m.id = tie.message_id AND m.at > k.at
      JOIN subjects r ON r.message_id = m.id AND r.question = 'reading'
      JOIN judgments j ON j.id = r.judgment_id AND j.label = 'correction'));

CREATE FUNCTION check_proven() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM subjects q
        JOIN messages m ON m.id = q.message_id
        JOIN events request ON request.id = m.event_id
        JOIN citations c ON c.judgment_id = NEW.id
        JOIN events e ON e.id = c.event_id AND e.sender IN ('operator', 'tool')
        WHERE q.id = NEW.subject_id
          AND CASE WHEN e.session_id = request.session_id THEN e.position > request.position
                   ELSE e.at >= request.at END
    ) THEN
        RAISE check_violation USING MESSAGE = format(
            'judgment %s says done, and cites no later operator message or tool result', NEW.id);
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER done_is_proven AFTER INSERT ON judgments
    INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.label = 'done') EXECUTE FUNCTION check_proven();

-- Each window's last valid answer, which stands until another replaces it.
CREATE VIEW window_answers AS
SELECT q.session_id, j.id AS judgment_id, j.details
FROM subjects q JOIN judgments j ON j.id = q.settled_id
WHERE q.question = 'oneoff' AND NOT q.retired;

CREATE VIEW one_offs AS
SELECT session_id, judgment_id, finding.* FROM window_answers,
    jsonb_to_recordset(details -> 'findings')
        AS finding (call bigint, start integer, category text, summary text, outcome text);

CREATE VIEW commits AS
SELECT session_id, judgment_id, call::bigint
FROM window_answers, jsonb_array_elements(details -> 'commits') call;

CREATE TABLE oko_control_passes (
    pass_id text PRIMARY KEY REFERENCES passes ON DELETE CASCADE,
    stage text,
    reading jsonb NOT NULL,
    coverage jsonb NOT NULL,
    failures jsonb NOT NULL
);

CREATE TABLE asks (
    id text PRIMARY KEY DEFAULT left(gen_random_uuid()::text, 8),
    asked_by text NOT NULL,
    subject text NOT NULL,
    question text NOT NULL,
    detail text,
    choices text[] NOT NULL DEFAULT '{}',
    asked_at timestamptz NOT NULL DEFAULT now(),
    answer text,
    answered_on text,
    answered_at timestamptz,
    -- The answer, once it is kept as steering.
    message_id text REFERENCES messages ON DELETE CASCADE
);
CREATE INDEX asks_of_message ON asks (message_id);

CREATE TABLE rulings (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('ruling-' || number::text) STORED PRIMARY KEY,
    subjects text[] NOT NULL CHECK (cardinality(subjects) > 0),
    message_id text NOT NULL REFERENCES messages ON DELETE CASCADE,
    recorded_in text NOT NULL,
    recorded_at timestamptz NOT NULL DEFAULT now(),
    -- No foreign key: it stays superseded if the later one's session is forgotten.
    superseded_by text,
    UNIQUE (message_id, subjects)
);
