ALTER TABLE preferences ADD COLUMN dismissed_at timestamptz, ADD COLUMN dismissal_reason text;

-- What the operator decided about a finding in triage. Undoing a decision deletes it.
CREATE TABLE triage_decisions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_id text REFERENCES tasks ON DELETE CASCADE,
    defect_id text REFERENCES defects ON DELETE CASCADE,
    preference_id text REFERENCES preferences ON DELETE CASCADE,
    finding text GENERATED ALWAYS AS (coalesce(task_id, defect_id, preference_id)) STORED,
    action text NOT NULL CHECK (action IN ('keep', 'done', 'not_done', 'dismiss')),
    -- The mark or the line of history that it added.
    mark_id bigint REFERENCES task_marks ON DELETE CASCADE,
    history_id bigint REFERENCES defect_history ON DELETE CASCADE,
    -- What dismissing a defect overwrote.
    earlier jsonb,
    at timestamptz NOT NULL DEFAULT now(),
    CHECK (num_nonnulls(task_id, defect_id, preference_id) = 1)
);
CREATE INDEX triage_decisions_of_task ON triage_decisions (task_id);
CREATE INDEX triage_decisions_of_defect ON triage_decisions (defect_id);
CREATE INDEX triage_decisions_of_preference ON triage_decisions (preference_id);
