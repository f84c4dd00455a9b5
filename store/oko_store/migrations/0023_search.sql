-- English stems, with no word left out: "do not push" must not find "push".
CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
CREATE TEXT SEARCH CONFIGURATION every_word (COPY = english);
ALTER TEXT SEARCH CONFIGURATION every_word ALTER MAPPING REPLACE english_stem WITH stems;

-- The parser would take a path for one word, and drop what looks like a tag. One character replaces
-- one, so that offsets stand. The two control characters are left free to mark a match.
CREATE FUNCTION split_words(said text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(said, '[-/.<>&@~+\u0001\u0002]', ' ', 'g');

CREATE FUNCTION words_of(said text) RETURNS tsvector LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN to_tsvector('every_word', split_words(said));

-- Matches a text that has every term, each as a phrase.
CREATE FUNCTION all_of(terms text[]) RETURNS tsquery LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT string_agg('(' || phrase::text || ')', ' & ')::tsquery
        FROM unnest(terms) term, phraseto_tsquery('every_word', split_words(term)) phrase
        WHERE numnode(phrase) > 0);

-- The operator's messages and the agent's answers. A tsvector holds 1 MB and 16,383 positions, so a
-- long text has a row for each part.
CREATE TABLE event_words (
    event_id bigint NOT NULL REFERENCES events ON DELETE CASCADE,
    session_id bigint NOT NULL,
    at timestamptz,
    -- In characters, from 0.
    start integer NOT NULL,
    words tsvector NOT NULL,
    PRIMARY KEY (event_id, start)
);
-- Kept in the row where it fits, since a search for a phrase reads each one.
ALTER TABLE event_words ALTER words SET STORAGE MAIN;

-- Parts overlap, so that a phrase at the edge is whole in one.
CREATE FUNCTION part_at(said text, start integer) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substr(said, start + 1, 16300);

CREATE FUNCTION part_starts(said text) RETURNS SETOF integer LANGUAGE sql IMMUTABLE ROWS 1
BEGIN ATOMIC SELECT generate_series(0, least(length(said), 2000000) - 1, 16000); END;

CREATE FUNCTION is_conversation(type text, sender text, sidechain boolean) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN sender = 'operator' OR (type = 'assistant' AND sender = 'agent' AND NOT sidechain);

CREATE FUNCTION index_words() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO event_words SELECT id, session_id, at, start, words_of(part_at(text, start))
    FROM added, part_starts(text) start WHERE is_conversation(type, sender, sidechain);
    RETURN NULL;
END $$;

CREATE TRIGGER events_are_searchable AFTER INSERT ON events REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION index_words();

CREATE FUNCTION drop_words() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM event_words WHERE event_id = NEW.id;
    RETURN NULL;
END $$;

CREATE TRIGGER superseded_events_are_not_searched AFTER UPDATE OF superseded ON events
    FOR EACH ROW WHEN (NEW.superseded) EXECUTE FUNCTION drop_words();

INSERT INTO event_words SELECT id, session_id, at, start, words_of(part_at(text, start))
FROM current_events, part_starts(text) start WHERE is_conversation(type, sender, sidechain);

CREATE INDEX event_words_match ON event_words USING gin (words);
CREATE INDEX event_words_newest ON event_words (at DESC NULLS LAST, event_id DESC);
CREATE INDEX event_words_of_session ON event_words (session_id);

-- The titles that the judge gave. An index alone would parse each again to check a phrase.
CREATE TABLE title_words (
    judgment_id bigint PRIMARY KEY REFERENCES judgments ON DELETE CASCADE,
    words tsvector NOT NULL
);

CREATE FUNCTION index_title() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO title_words VALUES (NEW.id, words_of(left(NEW.details ->> 'title', 2000)));
    RETURN NULL;
END $$;

CREATE TRIGGER titles_are_searchable AFTER INSERT ON judgments
    FOR EACH ROW WHEN (NEW.details ->> 'title' IS NOT NULL) EXECUTE FUNCTION index_title();

INSERT INTO title_words SELECT id, words_of(left(details ->> 'title', 2000)) FROM judgments
WHERE details ->> 'title' IS NOT NULL;

CREATE INDEX title_words_match ON title_words USING gin (words);
CREATE INDEX defects_titled ON defects USING gin (words_of(left(title, 2000)));
ANALYZE event_words, title_words, defects;
