-- What the images of a session have in common.
CREATE TABLE image_settings (
    id INTEGER PRIMARY KEY,
    settings TEXT NOT NULL UNIQUE,  -- JSON
    scanner TEXT NOT NULL,
    stream TEXT NOT NULL  -- the same for all that one reference can serve
) STRICT;

-- The images of one session. It waits for analysis while `done` is behind `wanted`.
CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    settings_id INTEGER NOT NULL REFERENCES image_settings,
    role TEXT NOT NULL,
    acquired_at REAL NOT NULL,
    ends_at REAL NOT NULL,
    received_at REAL NOT NULL,
    images INTEGER NOT NULL,  -- 0: deleted, or merged into another
    pixels INTEGER NOT NULL,
    wanted INTEGER NOT NULL DEFAULT 1,
    done INTEGER NOT NULL DEFAULT 0,
    live INTEGER NOT NULL DEFAULT 0,  -- someone at a console is waiting for the result
    live_at REAL,
    phantom_id TEXT,  -- assigned by a person
    failure TEXT NOT NULL DEFAULT '',
    purged INTEGER NOT NULL DEFAULT 0  -- its files are gone; its results stand
) STRICT;
CREATE INDEX batches_by_settings ON batches (settings_id, ends_at);
CREATE INDEX batches_waiting ON batches (acquired_at) WHERE done < wanted;
CREATE INDEX batches_failed ON batches (id) WHERE failure != '';

CREATE TABLE images (
    id TEXT PRIMARY KEY,
    file TEXT NOT NULL,
    batch_id INTEGER REFERENCES batches,  -- NULL: settling
    settings_id INTEGER NOT NULL REFERENCES image_settings,
    role TEXT NOT NULL,
    acquired_at REAL NOT NULL,
    received_at REAL NOT NULL,
    live INTEGER NOT NULL,
    series_uid TEXT NOT NULL,
    acquisition TEXT NOT NULL,
    instance INTEGER NOT NULL,
    z_mm REAL NOT NULL,
    current_ma REAL,
    digest TEXT NOT NULL,
    encoding TEXT NOT NULL,
    detail INTEGER NOT NULL,
    left_batch_id INTEGER REFERENCES batches,  -- where it was before it had to settle again
    scan INTEGER,  -- its scan's index in the current results; NULL: in none
    problem TEXT NOT NULL DEFAULT ''  -- why it is in the inbox
) STRICT, WITHOUT ROWID;
CREATE INDEX images_by_batch ON images (batch_id);
CREATE INDEX images_in_inbox ON images (batch_id) WHERE problem != '';

-- What was not kept, counted by sender and reason.
CREATE TABLE skipped (
    id INTEGER PRIMARY KEY,
    sender TEXT NOT NULL,
    reason TEXT NOT NULL,
    in_inbox INTEGER NOT NULL,
    count INTEGER NOT NULL,
    last_at REAL NOT NULL,
    UNIQUE (sender, reason)
) STRICT;

CREATE TABLE refused_callers (
    address TEXT NOT NULL,
    calling_ae TEXT NOT NULL,
    called_ae TEXT NOT NULL,
    reason TEXT NOT NULL,
    count INTEGER NOT NULL,
    last_at REAL NOT NULL,
    PRIMARY KEY (address, calling_ae, called_ae)
) STRICT;

-- A hash of the name, size and time of each file taken from a watched folder. The name itself may be a patient's.
CREATE TABLE watched_files (
    fingerprint TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- Where the daemon last listened.
CREATE TABLE listener (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    host TEXT NOT NULL,
    port INTEGER NOT NULL,
    ae_title TEXT NOT NULL,
    reference_ae_title TEXT NOT NULL,
    tls INTEGER NOT NULL
) STRICT;
