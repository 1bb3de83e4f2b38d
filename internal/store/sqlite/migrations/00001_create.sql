-- +goose Up
CREATE TABLE runs (
    key      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT    NOT NULL UNIQUE,
    lease    TEXT,             -- the lock file of its writer, until that is done
    hidden   INTEGER NOT NULL, -- 1 until its import is complete
    metadata BLOB    NOT NULL
) STRICT;

CREATE TABLE tallies (
    run  INTEGER PRIMARY KEY,
    data BLOB    NOT NULL
) STRICT;

CREATE TABLE events (
    run    INTEGER NOT NULL,
    number INTEGER NOT NULL,
    blob   INTEGER NOT NULL,
    PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE blobs (
    seq  INTEGER PRIMARY KEY,
    hash BLOB    NOT NULL UNIQUE,
    base INTEGER NOT NULL, -- the seq of the blob that data is a delta against, or 0
    tree INTEGER NOT NULL,
    data BLOB    NOT NULL
) STRICT;

CREATE TABLE pins (
    seq    INTEGER PRIMARY KEY AUTOINCREMENT,
    lease  TEXT    NOT NULL,
    hashes BLOB    NOT NULL -- 32 bytes each
) STRICT;
