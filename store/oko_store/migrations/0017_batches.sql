-- Its judge takes several subjects in one call, so a session's jobs wait for the first of them.
ALTER TABLE passes ADD COLUMN batches boolean NOT NULL DEFAULT false;

-- The other subjects of its session that the call asked about.
ALTER TABLE calls ADD COLUMN shared_with bigint[] NOT NULL DEFAULT '{}';
