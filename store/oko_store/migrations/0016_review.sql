-- The answer that a finding was part of. No foreign key: forgetting one session can delete an
-- answer about another, whose other findings must keep their ids.
ALTER TABLE judgments ADD COLUMN found_in bigint;
CREATE INDEX judgments_found_in ON judgments (found_in) WHERE found_in IS NOT NULL;

-- A finding stands until its window has another answer.
CREATE VIEW standing_findings AS
SELECT j.*, w.id AS window_id, w.session_id AS window_session_id
FROM judgments j JOIN judgments answer ON answer.id = j.found_in
JOIN subjects w ON w.id = answer.subject_id AND w.settled_id = answer.id;

ALTER TABLE citations ADD COLUMN role text CHECK (role IN ('asked', 'claim', 'proof'));

-- Its judgment stands, and it is to be asked about again.
ALTER TABLE subjects ADD COLUMN stale boolean NOT NULL DEFAULT false;
CREATE INDEX subjects_stale ON subjects (question) WHERE stale;
DROP INDEX subjects_verdicts;
CREATE INDEX subjects_verdicts ON subjects (key) INCLUDE (outcome, session_id)
    WHERE question = 'verdict' AND judgment_id IS NOT NULL;

ALTER TABLE tasks
    -- Its verdict's subject.
    ADD COLUMN key text GENERATED ALWAYS AS (substr(id, length('task-') + 1)) STORED UNIQUE,
    -- The window whose review took it for a request. A message can hold several.
    ADD COLUMN opened_in bigint REFERENCES subjects ON DELETE SET NULL,
    ADD COLUMN part_of text REFERENCES tasks ON DELETE SET NULL,
    DROP CONSTRAINT tasks_message_id_key;
CREATE INDEX tasks_of_message ON tasks (message_id);
CREATE INDEX tasks_of_window ON tasks (opened_in) WHERE opened_in IS NOT NULL;
CREATE INDEX tasks_parts ON tasks (part_of) WHERE part_of IS NOT NULL;

-- The request that a review found a message to be about.
CREATE TABLE continuations (
    message_id text NOT NULL REFERENCES messages ON DELETE CASCADE,
    task_id text NOT NULL REFERENCES tasks ON DELETE CASCADE,
    window_id bigint NOT NULL REFERENCES subjects ON DELETE CASCADE,
    PRIMARY KEY (message_id, task_id)
);
CREATE INDEX continuations_of_task ON continuations (task_id);
CREATE INDEX continuations_of_window ON continuations (window_id);

ALTER TABLE defects
    ADD COLUMN form text,
    ADD COLUMN severity text CHECK (severity IN ('minor', 'real', 'serious')),
    -- The operator pointed it out.
    ADD COLUMN noticed boolean,
    ADD COLUMN mended boolean;
UPDATE defects d SET noticed = (
    SELECT bool_or(j.label <> 'divergence') FROM defect_evidence v
    JOIN subjects q ON q.id = v.subject_id AND q.question = 'reflection'
    JOIN judgments j ON j.id = v.judgment_id WHERE v.defect_id = d.id);

CREATE TABLE preferences (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('preference-' || number::text) STORED PRIMARY KEY,
    subject_id bigint NOT NULL UNIQUE REFERENCES subjects ON DELETE CASCADE,
    judgment_id bigint NOT NULL REFERENCES judgments ON DELETE CASCADE,
    -- Equal for preferences about the same thing, of which the latest said stands.
    matter bigint NOT NULL,
    dismissed_by text
);
CREATE INDEX preferences_of_judgment ON preferences (judgment_id);

CREATE VIEW stated_preferences AS
SELECT p.*, s.product_id, m.session_id, m.id AS message_id, m.dated, j.window_id,
       nullif(first_value(p.id) OVER (PARTITION BY s.product_id, p.matter
                                      ORDER BY m.dated DESC, m.ordinal DESC, p.number DESC),
              p.id) AS replaced_by
FROM preferences p JOIN standing_findings j ON j.id = p.judgment_id
JOIN subjects q ON q.id = p.subject_id
JOIN messages m ON m.id = q.message_id JOIN sessions s ON s.id = m.session_id;

CREATE FUNCTION check_witnessed() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    senders text[] := ARRAY(
        SELECT e.sender FROM citations c JOIN events e ON e.id = c.event_id
        WHERE c.judgment_id = NEW.id AND c.role IS DISTINCT FROM 'asked'
          -- A request does not withdraw itself.
          AND NOT (NEW.label = 'dropped' AND e.id IN (
              SELECT m.event_id FROM subjects q JOIN messages m ON m.id = q.message_id
              WHERE q.id = NEW.subject_id)));
    lacks text := CASE
        WHEN NEW.label = 'fault' AND NOT ('agent' = ANY(senders)
                                          AND senders && '{operator,gesture,tool}')
            THEN 'the agent''s act, and the operator or a tool'
        WHEN NEW.label = 'dropped' AND NOT 'operator' = ANY(senders) THEN 'the operator'
        WHEN NEW.label = 'preference' AND NOT (senders <@ '{operator}' AND senders <> '{}')
            THEN 'the operator alone' END;
BEGIN
    IF lacks IS NOT NULL THEN
        RAISE check_violation USING MESSAGE = format(
            'judgment %s says %s, and must cite %s', NEW.id, NEW.label, lacks);
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER findings_are_witnessed AFTER INSERT ON judgments
    INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.label IN ('fault', 'dropped', 'preference'))
    EXECUTE FUNCTION check_witnessed();

-- The last event that was judged before sessions were reviewed. Only `--rejudge` reviews up to it.
ALTER TABLE sessions ADD COLUMN judged_through bigint;
WITH turn AS (
    SELECT m.session_id, e.position, v.judgment_id IS NOT NULL AS has_verdict,
           r.judgment_id IS NOT NULL AND (v.id IS NULL OR v.retired) AS needs_none
    FROM messages m JOIN events e ON e.id = m.event_id
    LEFT JOIN subjects r ON r.key = m.id AND r.question = 'reflection'
        AND EXISTS (SELECT FROM subjects WHERE key = m.id AND question = 'reading'
                                           AND judgment_id IS NOT NULL)
    LEFT JOIN carriage c ON c.message_id = m.id
    LEFT JOIN subjects v ON v.key = substr(c.task_id, length('task-') + 1)
                        AND v.question = 'verdict'
), unjudged AS (
    SELECT session_id, min(position) AS first_position, min(position) FILTER (
               WHERE position > coalesce(last_verdict, 0) AND NOT needs_none) AS position
    FROM (SELECT *, max(position) FILTER (WHERE has_verdict) OVER (PARTITION BY session_id)
                        AS last_verdict FROM turn) placed
    GROUP BY session_id)
UPDATE sessions s SET judged_through = (
    SELECT id FROM current_events
    WHERE session_id = s.id AND position < coalesce(u.position, 2147483647)
    ORDER BY position DESC LIMIT 1)
FROM unjudged u WHERE u.session_id = s.id AND u.position IS DISTINCT FROM u.first_position;

UPDATE subjects SET about = NULL, closes_at = NULL WHERE question = 'verdict';

CREATE INDEX subjects_partly_judged ON subjects (session_id) WHERE outcome = 'partly_reviewed';
CREATE INDEX judgments_by_time ON judgments USING brin (judged_at);
CREATE INDEX sessions_of_product ON sessions (product_id, active_at);
