-- A decision has a row for each of its findings, and they share this number.
ALTER TABLE triage_decisions ADD COLUMN decision bigint;
UPDATE triage_decisions SET decision = id;
ALTER TABLE triage_decisions
    ALTER COLUMN decision SET NOT NULL,
    DROP CONSTRAINT triage_decisions_action_check,
    ADD CHECK (action IN ('keep', 'done', 'not_done', 'ready', 'mended', 'dismiss'));
CREATE INDEX triage_decisions_of_decision ON triage_decisions (decision);
