-- A baseline lasts until the next one of its setup starts.
CREATE TABLE baselines (
    id INTEGER PRIMARY KEY,
    setup_id INTEGER NOT NULL REFERENCES setups,
    starts_at REAL NOT NULL,
    created_at REAL NOT NULL,
    started_by TEXT NOT NULL DEFAULT '',
    reason TEXT NOT NULL DEFAULT '',
    approved_by TEXT NOT NULL DEFAULT '',
    UNIQUE (setup_id, starts_at)
) STRICT;

CREATE TABLE approved_sessions (
    baseline_id INTEGER NOT NULL REFERENCES baselines,
    session_id INTEGER NOT NULL REFERENCES sessions,
    PRIMARY KEY (baseline_id, session_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    scanner TEXT NOT NULL,
    kind TEXT NOT NULL,
    at REAL NOT NULL,
    until REAL,
    text TEXT NOT NULL,
    actor TEXT NOT NULL,
    withdrawn INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX events_by_scanner ON events (scanner, at);

CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    scanner TEXT,
    topic TEXT NOT NULL,  -- what it is about, to find it again
    kind TEXT NOT NULL,
    severity TEXT NOT NULL,
    state TEXT NOT NULL,
    metric TEXT,
    message TEXT NOT NULL,
    first_session_at REAL,
    since REAL,
    raised_at REAL NOT NULL,
    closed_at REAL,
    closed_by TEXT NOT NULL DEFAULT '',  -- empty: by itself
    told INTEGER NOT NULL DEFAULT 0,
    signals TEXT NOT NULL DEFAULT '[]',  -- JSON
    last_seen_at REAL
) STRICT;
CREATE INDEX alerts_by_topic ON alerts (scanner, topic);
CREATE INDEX alerts_by_state ON alerts (state);

CREATE TABLE alert_sessions (
    alert_id INTEGER NOT NULL REFERENCES alerts,
    session_id INTEGER NOT NULL REFERENCES sessions,
    PRIMARY KEY (alert_id, session_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX alerts_by_session ON alert_sessions (session_id);

-- A route's address may hold a secret, so only its name is kept.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    alert_id INTEGER NOT NULL REFERENCES alerts,
    route TEXT NOT NULL,
    severity TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at REAL,  -- NULL: sent or cancelled
    sent_at REAL
) STRICT;
CREATE INDEX outbox_by_due ON outbox (due_at) WHERE due_at IS NOT NULL;

-- How far the scheduler has come.
CREATE TABLE marks (
    name TEXT PRIMARY KEY,
    at REAL NOT NULL
) STRICT;
