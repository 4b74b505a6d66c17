-- `scanner` is everywhere the scanner's key, never the name that the configuration gives it.

CREATE TABLE setups (
    id INTEGER PRIMARY KEY,
    scanner TEXT NOT NULL,
    phantom TEXT NOT NULL,  -- empty: not recognised
    protocol TEXT NOT NULL,  -- JSON of the stated settings
    accepted INTEGER NOT NULL DEFAULT 0,
    UNIQUE (scanner, phantom, protocol)
) STRICT;

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    batch_id INTEGER NOT NULL,
    setup_id INTEGER NOT NULL REFERENCES setups,
    scanner TEXT NOT NULL,
    acquired_at REAL NOT NULL,
    recorded_at REAL NOT NULL,
    superseded_at REAL,
    role TEXT NOT NULL,
    scans INTEGER NOT NULL,
    images INTEGER NOT NULL,
    software TEXT NOT NULL,
    qadaemon_version TEXT NOT NULL,
    verdict TEXT NOT NULL,
    reasons TEXT NOT NULL,  -- JSON
    baseline_id INTEGER REFERENCES baselines,  -- what it was judged against; NULL: it joins no trend
    excluded TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX sessions_by_batch ON sessions (batch_id);
CREATE INDEX sessions_by_time ON sessions (acquired_at);
CREATE INDEX sessions_by_scanner ON sessions (scanner, acquired_at);
CREATE INDEX sessions_by_setup ON sessions (setup_id, acquired_at);

-- Each BLOB is MessagePack under zlib.
CREATE TABLE session_details (
    session_id INTEGER PRIMARY KEY REFERENCES sessions,
    details BLOB NOT NULL,
    curves BLOB NOT NULL,
    pictures BLOB NOT NULL
) STRICT;

CREATE TABLE trends (
    id INTEGER PRIMARY KEY,
    setup_id INTEGER NOT NULL REFERENCES setups,
    metric TEXT NOT NULL,
    target TEXT NOT NULL,
    method TEXT NOT NULL,
    version INTEGER NOT NULL,
    unit TEXT NOT NULL,
    headline INTEGER NOT NULL,
    UNIQUE (setup_id, metric, target, method, version)
) STRICT;

-- Each distinct set of limits that has been in force.
CREATE TABLE limits (
    id INTEGER PRIMARY KEY,
    bounds TEXT NOT NULL UNIQUE  -- JSON: [warn low, warn high, fail low, fail high, source]
) STRICT;

-- In the order of a trend, so that any stretch of one is a single range.
CREATE TABLE measurements (
    trend_id INTEGER NOT NULL REFERENCES trends,
    acquired_at REAL NOT NULL,
    session_id INTEGER NOT NULL REFERENCES sessions,
    position INTEGER NOT NULL,
    value REAL NOT NULL,
    low REAL,
    high REAL,
    trended INTEGER NOT NULL,
    status TEXT,
    limits_id INTEGER REFERENCES limits,
    baseline REAL,
    drift_since REAL,
    drift_level REAL,
    PRIMARY KEY (trend_id, acquired_at, session_id, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE prepared_references (
    session_id INTEGER PRIMARY KEY REFERENCES sessions,
    version INTEGER NOT NULL,
    prepared BLOB NOT NULL,
    retired INTEGER NOT NULL DEFAULT 0
) STRICT;
