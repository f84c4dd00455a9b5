-- A lesson can rest on one incident, which the operator may never have noticed.
CREATE OR REPLACE FUNCTION check_lesson() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT NOT bool_or(is_allowed) OR bool_or(NOT is_allowed AND sender <> 'record')
        FROM citations c JOIN events e ON e.id = c.event_id, LATERAL (
            SELECT sender = 'operator' OR (sender = 'agent' AND type = 'tool_call') AS is_allowed
        ) cited WHERE c.judgment_id = NEW.id) THEN
        RAISE check_violation USING MESSAGE = format(
            'judgment %s is a lesson, and must cite the operator or a call, and no words of an '
            'agent, a harness or a tool', NEW.id);
    END IF;
    RETURN NULL;
END $$;

DROP TRIGGER lessons_quote_the_operator ON judgments;
CREATE CONSTRAINT TRIGGER lessons_quote_no_output AFTER INSERT ON judgments
    INITIALLY DEFERRED FOR EACH ROW
    WHEN (NEW.label IN ('new_rule', 'already_stated', 'same_lesson', 'no_rule'))
    EXECUTE FUNCTION check_lesson();

-- A question that an earlier version left open is put anew by the next `oko lessons propose`.
UPDATE subjects SET retired = true, fingerprint = '', settled_id = judgment_id
WHERE question = 'lesson' AND (judgment_id IS NULL OR judgment_id IS DISTINCT FROM settled_id);
