-- From version 1 to version 2.

-- False alarms that were opened again, since they outgrew what the analyst had seen.
CREATE TABLE lapses (
    incident INTEGER PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    account TEXT NOT NULL  -- why, and the note of the verdict
) STRICT;
