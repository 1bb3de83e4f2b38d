-- +goose Up

-- The latest changes to visible runs. Appending an event is not one.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    run INTEGER NOT NULL
) STRICT;

-- +goose StatementBegin
CREATE TRIGGER run_created AFTER INSERT ON runs WHEN NOT new.hidden BEGIN
    INSERT INTO changes (run) VALUES (new.key);
END;
CREATE TRIGGER run_updated AFTER UPDATE ON runs WHEN NOT new.hidden BEGIN
    INSERT INTO changes (run) VALUES (new.key);
END;
CREATE TRIGGER run_deleted AFTER DELETE ON runs WHEN NOT old.hidden BEGIN
    INSERT INTO changes (run) VALUES (old.key);
END;
CREATE TRIGGER change_added AFTER INSERT ON changes BEGIN
    DELETE FROM changes WHERE seq <= new.seq - 4096;
END;
-- +goose StatementEnd

-- One random word, which tells this database's search index from another's.
CREATE TABLE identity (token TEXT NOT NULL) STRICT;
INSERT INTO identity VALUES (lower(hex(randomblob(8))));
