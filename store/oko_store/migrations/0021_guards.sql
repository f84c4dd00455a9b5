ALTER TABLE lessons
    -- With no product, it holds everywhere.
    ALTER COLUMN product_id DROP NOT NULL,
    ADD COLUMN source text NOT NULL DEFAULT 'shape'
        CHECK (source IN ('shape', 'defect', 'preference', 'user')),
    -- The defect or the preference, which the rule may outlive. A shape is in `shape_id`.
    ADD COLUMN source_id text,
    ADD CHECK ((source_id IS NOT NULL) = (source IN ('defect', 'preference'))),
    -- A rule for everywhere goes into one file for each agent. The first is `path`.
    ADD COLUMN other_paths text[] NOT NULL DEFAULT '{}',
    -- The file says it in its own words, so Oko adds no line, and can only add a guard.
    ADD COLUMN is_stated boolean NOT NULL DEFAULT false,
    ADD COLUMN guard_kind text
        CHECK (guard_kind IN ('stop_command', 'protect', 'check_before_finish')),
    ADD COLUMN guard_pattern text,
    ADD CHECK ((guard_kind IS NULL) = (guard_pattern IS NULL)),
    ADD COLUMN paused_until timestamptz;

UPDATE lessons SET is_stated = true WHERE state = 'ignored';

ALTER TABLE approvals ALTER COLUMN product_id DROP NOT NULL;

-- The shapes that each lesson is against: its own or its defect's and, for a lesson that holds
-- everywhere, those of the same name in other products.
CREATE VIEW lesson_shapes AS
SELECT DISTINCT l.id AS lesson_id, coalesce(alike.merged_into, alike.id) AS shape_id
FROM lessons l LEFT JOIN defects d ON d.id = l.source_id
JOIN shapes own ON own.id = coalesce(l.shape_id, d.shape_id)
JOIN shapes alike ON alike.spelling = own.spelling AND (alike.id = own.id OR l.product_id IS NULL);
