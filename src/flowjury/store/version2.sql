-- Version 2.

-- 0.1.0 made its tables STRICT, and SQLite before 3.37 cannot read such a table even to copy it.
-- Neither STRICT nor NOT NULL bears on how rows are laid out, so the definitions are edited in place.
UPDATE sqlite_schema SET sql = replace(replace(sql, ') STRICT,', ')'), ') STRICT', ')')
WHERE type = 'table';

-- `attack` is null where an incident has a note or a label, but no verdict.
UPDATE sqlite_schema SET sql = replace(sql, 'attack INTEGER NOT NULL', 'attack INTEGER')
WHERE name = 'verdicts';

-- Many sites may share a store. `sensor` is a site's name with control characters spelled out, or
-- empty. An incident's `id`, and an `origin` in any table, is its key: ID, or ID@SENSOR.
ALTER TABLE incidents ADD COLUMN sensor TEXT NOT NULL DEFAULT '';
CREATE INDEX incidents_by_sensor ON incidents (sensor) WHERE sensor != '';
ALTER TABLE recent ADD COLUMN sensor TEXT NOT NULL DEFAULT '';
-- A rule with an empty `sensor` holds at every site.
ALTER TABLE allow_rules ADD COLUMN sensor TEXT NOT NULL DEFAULT '';

ALTER TABLE traffic RENAME TO traffic_of_version_1;
CREATE TABLE traffic (
    minute INTEGER NOT NULL,  -- since 1970
    sensor TEXT NOT NULL,
    flows INTEGER NOT NULL,
    packets INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    updated REAL NOT NULL,
    PRIMARY KEY (minute, sensor)
) WITHOUT ROWID;
INSERT INTO traffic SELECT minute, '', flows, packets, bytes, updated FROM traffic_of_version_1;
DROP TABLE traffic_of_version_1;

-- False alarms that were given along with an allow rule, and so end with it.
CREATE TABLE allowed_with (
    incident INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    rule INTEGER NOT NULL REFERENCES allow_rules ON DELETE CASCADE
);
-- A rule names only the first of the incidents that one command allowed. The rest have its time.
INSERT OR IGNORE INTO allowed_with
SELECT incident, allow_rules.number
FROM verdicts JOIN incidents ON incidents.number = incident
JOIN allow_rules ON origin = id OR (allow_rules.number = hidden_by AND given - made BETWEEN 0 AND 1)
WHERE NOT attack;

-- The incidents that a case holds. `member` is a key, since a case may be stored before it.
CREATE TABLE members (
    holder INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    member TEXT NOT NULL,
    PRIMARY KEY (holder, member)
) WITHOUT ROWID;
CREATE INDEX members_by_key ON members (member);

-- Verdicts that members got from their case, and so end with the case's own.
CREATE TABLE given_with (
    incident INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    holder INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE
);
CREATE INDEX given_with_by_holder ON given_with (holder);

DROP INDEX incidents_by_rank;
-- In the order of incidents.RANK, with all that a filter reads.
CREATE INDEX incidents_by_rank ON incidents (
    severity DESC, kind != 'compromised_host', direction = 'inbound', last_seen DESC, number DESC,
    direction, first_seen, kind, hidden_by, withdrawn
);
