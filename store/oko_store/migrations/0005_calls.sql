-- The model as it was chosen. The author can differ: Brama names the route that answered.
ALTER TABLE judgments ADD COLUMN asked text;

ALTER TABLE passes
    ADD COLUMN model text,
    ADD COLUMN rejudge boolean NOT NULL DEFAULT false,
    ADD COLUMN max_tokens bigint,
    -- Counted only under a limit: what was spent, and what calls in flight are expected to.
    ADD COLUMN committed_tokens bigint NOT NULL DEFAULT 0;

-- A question's instructions, which thousands of calls share.
CREATE TABLE instructions (
    digest bigint PRIMARY KEY,
    text text NOT NULL
);

-- Every call that the service answered or refused for good, whether or not a judgment came of it.
CREATE TABLE calls (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    subject_id bigint NOT NULL REFERENCES subjects ON DELETE CASCADE,
    judgment_id bigint REFERENCES judgments ON DELETE CASCADE,
    -- No foreign key, since jobs are disposable.
    job_id bigint NOT NULL,
    question text NOT NULL,
    url text NOT NULL,
    -- The body that was sent is these three, joined.
    sent_before text NOT NULL,
    instructions bigint,
    sent_after text NOT NULL,
    status integer,
    answered text NOT NULL,
    input_tokens integer NOT NULL,
    output_tokens integer NOT NULL,
    -- The service gave no count.
    estimated boolean NOT NULL,
    at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX calls_of_subject ON calls (subject_id);
CREATE INDEX calls_of_judgment ON calls (judgment_id);
CREATE INDEX calls_of_job ON calls (job_id);
