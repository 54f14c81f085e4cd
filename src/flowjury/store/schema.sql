-- Version 1. Later versions are steps in database.MIGRATIONS. All must run on SQLite 3.34.

-- What lists are sorted and filtered by. It is kept narrow, so that a scan of it is quick.
CREATE TABLE incidents (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL,
    kind TEXT NOT NULL,
    severity INTEGER NOT NULL,  -- 0 low, 1 medium, 2 high
    direction TEXT NOT NULL,
    first_seen REAL NOT NULL,
    last_seen REAL NOT NULL,
    flows INTEGER NOT NULL,
    withdrawn INTEGER NOT NULL,  -- another incident has taken its flows
    hidden_by INTEGER REFERENCES allow_rules ON DELETE SET NULL,
    updated REAL NOT NULL  -- when it was last stored, which retention goes by
);
CREATE INDEX incidents_by_time ON incidents (last_seen);
-- In the order of incidents.RANK, with all that a filter reads.
CREATE INDEX incidents_by_rank ON incidents (
    severity DESC, direction = 'inbound', last_seen DESC, number DESC,
    direction, first_seen, kind, hidden_by, withdrawn
);
CREATE INDEX incidents_hidden ON incidents (hidden_by) WHERE hidden_by IS NOT NULL;

CREATE TABLE bodies (
    incident INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    body TEXT NOT NULL  -- the latest revision, as `detect --json` prints it
);

CREATE TABLE parties (
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    role TEXT NOT NULL CHECK (role IN ('source', 'target')),
    address TEXT NOT NULL,
    PRIMARY KEY (incident, role, address)
) WITHOUT ROWID;
CREATE INDEX parties_by_address ON parties (address);

-- How an incident grew: its first revisions and its latest.
CREATE TABLE revisions (
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    revision INTEGER NOT NULL,
    last_seen REAL NOT NULL,
    severity INTEGER NOT NULL,
    flows INTEGER NOT NULL,
    PRIMARY KEY (incident, revision)
) WITHOUT ROWID;

-- The fields of the packed records below, so that they stay readable when the fields change.
CREATE TABLE layouts (
    number INTEGER PRIMARY KEY,
    feature_version INTEGER NOT NULL,
    fields TEXT NOT NULL,  -- NumPy's description of the record, as JSON
    UNIQUE (feature_version, fields)
);

-- A bounded sample of each incident's flows, with their features.
CREATE TABLE flows (
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    lot INTEGER NOT NULL,  -- a hash of the flow; the lowest are kept
    layout INTEGER NOT NULL REFERENCES layouts,
    record BLOB NOT NULL,  -- compressed with zlib
    name TEXT NOT NULL,
    domain TEXT NOT NULL,
    PRIMARY KEY (incident, lot)
);

-- A bounded sample of all traffic, in which the last day weighs most.
CREATE TABLE recent (
    priority INTEGER PRIMARY KEY,  -- the highest are kept
    layout INTEGER NOT NULL REFERENCES layouts,
    record BLOB NOT NULL,
    name TEXT NOT NULL,
    domain TEXT NOT NULL
);

CREATE TABLE traffic (
    minute INTEGER PRIMARY KEY,  -- since 1970
    flows INTEGER NOT NULL,
    packets INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    updated REAL NOT NULL
);

CREATE TABLE verdicts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,  -- a changed verdict gets a new one
    incident INTEGER NOT NULL UNIQUE REFERENCES incidents ON DELETE CASCADE,
    attack INTEGER NOT NULL,  -- 1 confirmed, 0 a false alarm
    label TEXT NOT NULL,  -- the analyst's name for the attack, or empty
    note TEXT NOT NULL,
    given REAL NOT NULL
);

-- False alarms that were opened again, since they outgrew what the analyst had seen.
CREATE TABLE lapses (
    incident INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    account TEXT NOT NULL  -- why, and the note of the verdict
);

CREATE TABLE allow_rules (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    rule TEXT NOT NULL,  -- the fields of an allow rule, as JSON
    origin TEXT,  -- the id of the incident that it was made from
    made REAL NOT NULL
);

CREATE TABLE signatures (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL,  -- TOML, as in a file for --signatures
    origin TEXT,
    made REAL NOT NULL
);

-- Every block that was asked for, and what became of it.
CREATE TABLE blocks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    address TEXT NOT NULL,
    origin TEXT NOT NULL,
    asked_by TEXT NOT NULL,  -- 'sensor' or 'analyst'
    reason TEXT NOT NULL,
    state TEXT NOT NULL,
    remark TEXT NOT NULL,  -- why it was refused or lifted
    made REAL NOT NULL,
    until REAL
);
CREATE INDEX blocks_by_address ON blocks (address);
CREATE INDEX blocks_by_state ON blocks (state);

-- The incidents that each output has yet to take. A newer revision replaces one that still waits.
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    output TEXT NOT NULL,
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    UNIQUE (incident, output)
);
CREATE INDEX outbox_by_output ON outbox (output, number);

-- The outputs that an incident was ever queued for. They get all its later revisions.
CREATE TABLE audiences (
    incident INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    output TEXT NOT NULL,
    PRIMARY KEY (incident, output)
) WITHOUT ROWID;

-- The sensor's own records of incidents that may still grow.
CREATE TABLE open_incidents (
    serial INTEGER PRIMARY KEY,
    rule TEXT NOT NULL,
    layout INTEGER NOT NULL REFERENCES layouts,
    record BLOB NOT NULL,
    names TEXT NOT NULL
);

-- Single values: the sensor's health, its place in a log, what its profile has learned.
CREATE TABLE state (
    key TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);
