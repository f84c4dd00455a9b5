ALTER TABLE passes
    -- How many of its stages have been planned for its whole scope.
    ADD COLUMN planned integer NOT NULL DEFAULT 0,
    -- True while its sessions go through their stages, false after that, and null before.
    ADD COLUMN by_session boolean,
    -- Why a routine's pass left subjects unasked. Writing it on each would rewrite the backlog.
    ADD COLUMN not_asked text,
    ADD COLUMN refusals_in_a_row integer NOT NULL DEFAULT 0,
    DROP CONSTRAINT passes_state_check,
    ADD CHECK (state IN ('queued', 'running', 'done', 'failed', 'capped', 'stopped', 'cancelled',
                         'interrupted'));
UPDATE passes SET planned = coalesce(array_position(stages, stage), 0) WHERE ended_at IS NULL;
UPDATE passes SET unattended = true WHERE state = 'queued';

-- Lower goes first. A session keeps its number through all its stages.
CREATE SEQUENCE job_priorities;

-- The sessions that a running pass takes through its stages, and how far each has come.
CREATE TABLE pass_sessions (
    pass_id text NOT NULL REFERENCES passes ON DELETE CASCADE,
    -- No foreign key: a session that is forgotten meanwhile has no work left, and so finishes.
    session_id bigint NOT NULL,
    active_at timestamptz NOT NULL,
    -- It was last active more than a day before the store's newest session.
    is_backlog boolean NOT NULL,
    -- As they were when it was listed: the jobs that it needed, and its events.
    jobs integer NOT NULL,
    events integer NOT NULL,
    state text NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'started', 'finished')),
    planned integer NOT NULL DEFAULT 0,
    priority bigint,
    PRIMARY KEY (pass_id, session_id)
);
CREATE INDEX pass_sessions_in_order ON pass_sessions (pass_id, state, active_at DESC, session_id);

ALTER TABLE jobs
    ADD COLUMN session_id bigint,
    ADD COLUMN priority bigint NOT NULL DEFAULT 0,
    -- Its call holds tokens of a budget, at an estimate that the answer will correct.
    ADD COLUMN has_reservation boolean NOT NULL DEFAULT false,
    -- False once its pass was called off, so that a call which hangs loses its lease.
    ADD COLUMN is_renewable boolean NOT NULL DEFAULT true;
DROP INDEX jobs_queued;
CREATE INDEX jobs_queued ON jobs (route, urgent DESC, priority, id) WHERE state = 'queued';
CREATE INDEX jobs_sent ON jobs (route) WHERE state = 'queued' AND sent_at IS NOT NULL;
CREATE INDEX jobs_of_session ON jobs (session_id) WHERE ended_at IS NULL AND session_id IS NOT NULL;

-- How many judge jobs it takes at once.
ALTER TABLE workers ADD COLUMN judges integer NOT NULL DEFAULT 0;

CREATE INDEX subjects_unsettled ON subjects (question)
    WHERE judgment_id IS NOT NULL AND judgment_id IS DISTINCT FROM settled_id
      AND question NOT IN ('reading', 'verdict');
