ALTER TABLE calls
    -- Parts of input_tokens, and of output_tokens.
    ADD COLUMN cache_read_tokens integer NOT NULL DEFAULT 0,
    ADD COLUMN cache_write_tokens integer NOT NULL DEFAULT 0,
    ADD COLUMN reasoning_tokens integer NOT NULL DEFAULT 0,
    -- US dollars when it was made, or null if that is unknown. On a plan, the list price.
    ADD COLUMN cost numeric,
    ADD COLUMN on_plan boolean NOT NULL DEFAULT false,
    -- The model as it was chosen, and the length of an answer without reasoning. Estimates learn
    -- from these how much more that model writes.
    ADD COLUMN asked text,
    ADD COLUMN expected_output_tokens integer;
DROP INDEX calls_usage;
CREATE INDEX calls_usage ON calls (at) INCLUDE (
    question, subject_id, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
    reasoning_tokens, cost, on_plan);
CREATE INDEX calls_measured ON calls (asked, question, id)
    WHERE NOT estimated AND expected_output_tokens > 0;

ALTER TABLE passes
    ADD COLUMN max_cost double precision,
    ADD COLUMN committed_cost numeric NOT NULL DEFAULT 0;

ALTER TABLE store ADD COLUMN daily_cost double precision;

ALTER TABLE unattended_spending
    ADD COLUMN cost numeric NOT NULL DEFAULT 0,
    -- Those of the tokens that the cost leaves out.
    ADD COLUMN unpriced_tokens bigint NOT NULL DEFAULT 0;
UPDATE unattended_spending SET unpriced_tokens = tokens;
