CREATE TABLE lessons (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('lesson-' || number::text) STORED PRIMARY KEY,
    -- Finds its line again. Its id would not, in a file that several stores write to.
    mark text NOT NULL DEFAULT left(gen_random_uuid()::text, 8),
    product_id bigint NOT NULL REFERENCES products,
    -- A rule in a file outlives a forgotten session's shape and quotes.
    shape_id text REFERENCES shapes ON DELETE SET NULL,
    judgment_id bigint REFERENCES judgments ON DELETE SET NULL,
    state text NOT NULL CHECK (state IN ('proposed', 'ignored', 'applied', 'rejected', 'retired')),
    -- For an ignored one, the words that the file already has.
    rule text NOT NULL,
    host text NOT NULL,
    path text NOT NULL,
    -- The instances that were known. Only another is new evidence.
    defects text[] NOT NULL,
    drafted_at timestamptz NOT NULL DEFAULT now(),
    applied_at timestamptz,
    retired_at timestamptz,
    retired_by text,
    retired_because text
);
CREATE INDEX lessons_of_shape ON lessons (shape_id);
CREATE INDEX lessons_of_judgment ON lessons (judgment_id);

CREATE FUNCTION check_lesson() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT count(DISTINCT e.id) FILTER (WHERE e.sender = 'operator') < 2
               OR bool_or(e.sender NOT IN ('operator', 'record'))
        FROM citations c JOIN events e ON e.id = c.event_id WHERE c.judgment_id = NEW.id) THEN
        RAISE check_violation USING MESSAGE = format(
            'judgment %s is a lesson, and must cite two operator messages and no agent or tool',
            NEW.id);
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER lessons_quote_the_operator AFTER INSERT ON judgments
    INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.label IN ('new_rule', 'already_stated'))
    EXECUTE FUNCTION check_lesson();

CREATE TABLE approvals (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('approval-' || number::text) STORED PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('lesson', 'send')),
    state text NOT NULL DEFAULT 'pending'
        CHECK (state IN ('pending', 'approved', 'rejected', 'superseded')),
    product_id bigint NOT NULL REFERENCES products,
    -- The lesson or the mechanism task.
    subject text NOT NULL,
    -- The file or the session.
    target text NOT NULL,
    -- The target as it was proposed on: a file's digest, or an assignment.
    target_state text NOT NULL,
    text text NOT NULL,
    proposed_by text NOT NULL,
    proposed_at timestamptz NOT NULL DEFAULT now(),
    decided_by text,
    decided_at timestamptz,
    reason text,
    -- What the approval did, as a diff or as the text that was sent.
    change text,
    send_id text
);
CREATE UNIQUE INDEX approvals_pending ON approvals (subject) WHERE state = 'pending';

CREATE TRIGGER decisions_are_kept BEFORE UPDATE OF state, text, decided_by, change ON approvals
    FOR EACH ROW WHEN (OLD.state <> 'pending')
    EXECUTE FUNCTION refuse_change('a decision never changes');

INSERT INTO routines (name, every_seconds) VALUES ('dispatch', 900);
