-- The detector's name starts with the one-off question's version, which is now 2. What version 1
-- answered still stands, and only `--rejudge` asks again: each judgment keeps its own version.
UPDATE sessions SET surveyed = '2' || substr(surveyed, 2) WHERE surveyed LIKE '1.%';

UPDATE subjects SET fingerprint = '2' || substr(fingerprint, 2)
WHERE question = 'oneoff' AND fingerprint LIKE '1.%';

UPDATE jobs SET input = '2' || substr(input, 2)
WHERE kind IN ('survey', 'oneoff') AND ended_at IS NULL AND input LIKE '1.%';
