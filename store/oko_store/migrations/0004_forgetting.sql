-- Sessions that the operator removed, which no source may bring back.
CREATE TABLE forgotten_sessions (
    key text PRIMARY KEY,
    forgotten_at timestamptz NOT NULL DEFAULT now()
);

-- Digests of their messages, so that a fork's copy of one does not become a message in its place.
CREATE TABLE forgotten_messages (
    replay_key bigint NOT NULL,
    session_key text NOT NULL REFERENCES forgotten_sessions ON DELETE CASCADE,
    PRIMARY KEY (replay_key, session_key)
);
