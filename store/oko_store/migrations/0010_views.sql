-- Copies that let lists and totals read narrow indexes, and join little.
ALTER TABLE messages
    -- The model that answered it, else the one that it follows.
    ADD COLUMN model text,
    -- Its time, else its session's.
    ADD COLUMN dated timestamptz;
-- The label of the current judgment, with `not_done` as `unfinished` or `unproven`.
ALTER TABLE subjects ADD COLUMN outcome text;

CREATE FUNCTION outcome_of(label text, details jsonb) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN label <> 'not_done' THEN label
                WHEN details ->> 'basis' = 'unproven' THEN 'unproven' ELSE 'unfinished' END
$$;

-- A session that is being read has no statistics yet, and sorting it for each message is hopeless.
CREATE FUNCTION model_near(said events) RETURNS text LANGUAGE sql STABLE
SET enable_sort = off AS $$
    SELECT coalesce(
        (SELECT model FROM events WHERE session_id = said.session_id AND position > said.position
           AND sender = 'agent' AND type <> 'user' AND NOT sidechain ORDER BY position LIMIT 1),
        (SELECT model FROM events WHERE session_id = said.session_id AND position < said.position
           AND sender = 'agent' AND type <> 'user' AND NOT sidechain
         ORDER BY position DESC LIMIT 1))
$$;

UPDATE messages m SET model = model_near(e), dated = coalesce(m.at, s.active_at)
FROM events e, sessions s WHERE e.id = m.event_id AND s.id = m.session_id;
UPDATE subjects q SET outcome = outcome_of(j.label, j.details)
FROM judgments j WHERE j.id = q.judgment_id;

CREATE INDEX messages_by_model ON messages (model, session_id) INCLUDE (dated);
CREATE INDEX messages_by_date ON messages (dated) INCLUDE (id, model, session_id);
CREATE INDEX subjects_verdicts ON subjects (message_id) INCLUDE (outcome, session_id)
    WHERE question = 'verdict' AND judgment_id IS NOT NULL;
CREATE INDEX subjects_judged ON subjects (question, session_id) INCLUDE (message_id)
    WHERE question NOT IN ('reading', 'reflection') AND judgment_id IS NOT NULL AND NOT retired;
CREATE INDEX calls_usage ON calls (question) INCLUDE (input_tokens, output_tokens);

CREATE OR REPLACE VIEW instances AS
SELECT d.id, d.number, d.shape_id, d.product_id, d.state, first.session_id, first.judgment_id,
       first.message_id, first.is_judged
FROM defects d, LATERAL (
    SELECT q.session_id, v.judgment_id, q.message_id, q.judgment_id IS NOT NULL AS is_judged
    FROM defect_evidence v JOIN subjects q ON q.id = v.subject_id
    WHERE v.defect_id = d.id ORDER BY v.stands DESC, q.id LIMIT 1) first
WHERE d.signal IS NULL AND d.state IN ('open', 'repaired', 'closed');
