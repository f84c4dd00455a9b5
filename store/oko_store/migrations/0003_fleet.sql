-- One request for work, carried out in stages.
CREATE TABLE passes (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    id text GENERATED ALWAYS AS ('pass-' || number::text) STORED PRIMARY KEY,
    command text NOT NULL,
    state text NOT NULL CHECK (
        state IN ('queued', 'running', 'done', 'capped', 'stopped', 'cancelled', 'interrupted')),
    stages text[] NOT NULL,
    stage text,
    -- What to judge.
    session_key text,
    product text,
    since timestamptz,
    message_id text,
    job_limit bigint,
    -- The model to ask: its name for people, and its route for workers.
    service text,
    model_route text,
    -- The command that waits for it; no process for a detached pass.
    host text NOT NULL,
    pid integer,
    process_started double precision,
    refusal text,
    failures_in_a_row integer NOT NULL DEFAULT 0,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz
);
CREATE INDEX passes_live ON passes (state) WHERE state IN ('queued', 'running');

CREATE TABLE workers (
    id text PRIMARY KEY,
    host text NOT NULL,
    pid integer NOT NULL,
    process_started double precision NOT NULL,
    threads integer NOT NULL,
    -- False for one that a command runs only while it waits.
    standing boolean NOT NULL,
    routes text[] NOT NULL,
    service text,
    started_at timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- Jobs are disposable: answers and pending causes live with the subjects.
CREATE TABLE jobs (
    -- Also the order that they are sent in.
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    -- The queue, then which of its workers can take the job: `judge.<model>`, `intake.<host>`.
    route text NOT NULL,
    subject text NOT NULL,
    input text NOT NULL,
    urgent boolean NOT NULL DEFAULT false,
    -- Jobs of one lane run one after another; all but the first are held.
    lane bigint,
    state text NOT NULL DEFAULT 'queued'
        CHECK (state IN ('held', 'queued', 'running', 'done', 'failed', 'cancelled')),
    sent_at timestamptz,
    -- Counts leases. Every write names the one it holds.
    lease integer NOT NULL DEFAULT 0,
    lapses integer NOT NULL DEFAULT 0,
    leased_until timestamptz,
    worker_id text,
    result jsonb,
    cause text,
    created_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    CHECK ((ended_at IS NULL) = (state IN ('held', 'queued', 'running')))
);
CREATE UNIQUE INDEX jobs_once ON jobs (kind, subject, input, route) WHERE ended_at IS NULL;
CREATE INDEX jobs_queued ON jobs (route, urgent, id) WHERE state = 'queued';
CREATE INDEX jobs_running ON jobs (worker_id) WHERE state = 'running';
CREATE INDEX jobs_in_lane ON jobs (lane, id) WHERE ended_at IS NULL AND lane IS NOT NULL;

CREATE TABLE pass_jobs (
    pass_id text NOT NULL REFERENCES passes ON DELETE CASCADE,
    job_id bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    PRIMARY KEY (pass_id, job_id)
);
CREATE INDEX pass_jobs_of_job ON pass_jobs (job_id);
