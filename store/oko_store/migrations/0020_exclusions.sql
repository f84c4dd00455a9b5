-- The folders and products whose sessions are never stored and never sent.
CREATE TABLE exclusions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('folder', 'product')),
    name text NOT NULL,
    UNIQUE (kind, name)
);

-- The sessions that each was found to cover, stored or not. A subagent's file may name no folder,
-- and a worktree is often deleted, so what was once seen is kept.
CREATE TABLE excluded_sessions (
    key text NOT NULL,
    exclusion_id bigint NOT NULL REFERENCES exclusions ON DELETE CASCADE,
    PRIMARY KEY (key, exclusion_id)
);

-- The stored sessions that no model may be shown. A product's also follow its maps and merges.
CREATE VIEW withheld_sessions AS
    SELECT s.id, s.key, x.exclusion_id FROM excluded_sessions x JOIN sessions s USING (key)
    UNION SELECT s.id, s.key, x.id FROM exclusions x
    JOIN products p ON x.kind = 'product' AND lower(p.name) = lower(x.name)
    JOIN sessions s ON s.product_id = coalesce(p.merged_into, p.id);
