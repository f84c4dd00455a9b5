-- `queue` is the agent program's own.
ALTER TABLE sends
    DROP CONSTRAINT sends_channel_check,
    ADD CONSTRAINT sends_channel_check CHECK (channel IN ('pane', 'inbox', 'queue'));

-- It passed the level of a `rediscovered_causes` signal.
ALTER TABLE defects ADD COLUMN rediscovered boolean NOT NULL DEFAULT false;
