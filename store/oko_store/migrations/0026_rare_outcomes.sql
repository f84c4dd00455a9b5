-- What is still owed is a small part of all verdicts, and every report begins with it.
CREATE INDEX subjects_rare_outcomes ON subjects (outcome) INCLUDE (key)
    WHERE question = 'verdict' AND judgment_id IS NOT NULL AND outcome IN ('unfinished', 'dropped');
