-- One question about one thing. It is pending while it has no judgment.
CREATE TABLE subjects (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    question text NOT NULL,
    -- How jobs name it: its message's id, where it has one.
    key text NOT NULL,
    session_id bigint NOT NULL REFERENCES sessions ON DELETE CASCADE,
    message_id text REFERENCES messages ON DELETE CASCADE,
    -- What it covers, where that is more than its message.
    about jsonb,
    fingerprint text NOT NULL,
    -- Why it cannot be asked yet.
    waits_for text,
    -- It keeps its judgments, and is neither asked nor counted.
    retired boolean NOT NULL DEFAULT false,
    changed_at timestamptz NOT NULL DEFAULT now(),
    -- Until then the agent may still be working on it.
    closes_at timestamptz,
    judgment_id bigint,
    -- The judgment that the registers reflect.
    settled_id bigint,
    pending_cause text,
    failures integer NOT NULL DEFAULT 0,
    UNIQUE (key, question)
);
CREATE INDEX subjects_of_message ON subjects (message_id);
CREATE INDEX subjects_of_session ON subjects (session_id, question);
CREATE INDEX subjects_pending ON subjects (question) WHERE judgment_id IS NULL AND NOT retired;

CREATE TABLE judgments (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    subject_id bigint NOT NULL REFERENCES subjects ON DELETE CASCADE,
    fingerprint text NOT NULL,
    version integer NOT NULL,
    label text NOT NULL,
    details jsonb NOT NULL,
    -- A model with its service, or a person or session with none.
    author text NOT NULL,
    service text,
    input_tokens integer,
    output_tokens integer,
    left_out text[] NOT NULL DEFAULT '{}',
    judged_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX judgments_of_subject ON judgments (subject_id);

CREATE TRIGGER judgments_are_append_only BEFORE UPDATE ON judgments
    FOR EACH ROW EXECUTE FUNCTION refuse_change('a judgment never changes; add another');

CREATE TABLE citations (
    judgment_id bigint NOT NULL REFERENCES judgments ON DELETE CASCADE,
    event_id bigint NOT NULL REFERENCES events,
    -- In characters, from 0.
    start integer NOT NULL CHECK (start >= 0),
    quote text NOT NULL CHECK (quote <> ''),
    PRIMARY KEY (judgment_id, event_id, start)
);
CREATE INDEX citations_of_event ON citations (event_id);

CREATE FUNCTION check_quote() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM events
        WHERE id = NEW.event_id AND substr(text, NEW.start + 1, length(NEW.quote)) = NEW.quote
    ) THEN
        RAISE check_violation USING MESSAGE = format(
            'the quote is not the text of event %s from character %s', NEW.event_id, NEW.start);
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER citations_quote_their_event BEFORE INSERT OR UPDATE ON citations
    FOR EACH ROW EXECUTE FUNCTION check_quote();

CREATE FUNCTION check_cited() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    judgment bigint;
BEGIN
    IF TG_OP = 'INSERT' THEN judgment := NEW.id; ELSE judgment := OLD.judgment_id; END IF;
    IF NOT EXISTS (SELECT FROM citations WHERE judgment_id = judgment)
        AND EXISTS (SELECT FROM judgments WHERE id = judgment) THEN
        RAISE check_violation USING MESSAGE = format('judgment %s has no citation', judgment);
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER judgments_are_cited AFTER INSERT ON judgments
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_cited();
CREATE CONSTRAINT TRIGGER judgments_stay_cited AFTER UPDATE OR DELETE ON citations
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_cited();

CREATE TABLE defects (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('defect-' || number::text) STORED PRIMARY KEY,
    title text NOT NULL,
    state text NOT NULL DEFAULT 'open'
        CHECK (state IN ('open', 'repaired', 'closed', 'dismissed', 'withdrawn')),
    priority text NOT NULL DEFAULT 'normal' CHECK (priority IN ('low', 'normal', 'high')),
    version integer NOT NULL DEFAULT 1,
    recorded_at timestamptz NOT NULL DEFAULT now()
);

-- A message that shows a defect, and the judgment that said so.
CREATE TABLE defect_evidence (
    subject_id bigint PRIMARY KEY REFERENCES subjects ON DELETE CASCADE,
    defect_id text NOT NULL REFERENCES defects ON DELETE CASCADE,
    judgment_id bigint NOT NULL REFERENCES judgments,
    -- False once a later judgment of the message has found no fault.
    stands boolean NOT NULL DEFAULT true
);
CREATE INDEX defect_evidence_of_defect ON defect_evidence (defect_id);
CREATE INDEX defect_evidence_of_judgment ON defect_evidence (judgment_id);

CREATE FUNCTION check_evidenced() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    defect text;
BEGIN
    IF TG_OP = 'INSERT' THEN defect := NEW.id; ELSE defect := OLD.defect_id; END IF;
    IF NOT EXISTS (SELECT FROM defect_evidence WHERE defect_id = defect)
        AND EXISTS (SELECT FROM defects WHERE id = defect) THEN
        RAISE check_violation USING MESSAGE = format('%s has no evidence', defect);
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER defects_have_evidence AFTER INSERT ON defects
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_evidenced();
CREATE CONSTRAINT TRIGGER defects_keep_evidence AFTER UPDATE OR DELETE ON defect_evidence
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_evidenced();

CREATE TABLE defect_history (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    defect_id text NOT NULL REFERENCES defects ON DELETE CASCADE,
    change text NOT NULL,
    note text,
    -- Null when Oko made the change itself, following a judgment.
    changed_by text,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX defect_history_of_defect ON defect_history (defect_id);

CREATE TABLE oko_judge_health (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    healthy boolean NOT NULL,
    service text NOT NULL,
    refusal text,
    observed_by text NOT NULL,
    observed_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
