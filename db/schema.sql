-- Generated from the migrations by `make schema`.

PRAGMA application_id = 1279413330;

CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);

CREATE TABLE settings (
	id INTEGER NOT NULL,
	body JSON NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE chunks (
	id INTEGER NOT NULL,
	checksum INTEGER NOT NULL,
	parquet BLOB NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE events (
	id INTEGER NOT NULL,
	time TEXT NOT NULL,
	author TEXT NOT NULL,
	kind TEXT NOT NULL,
	"row" INTEGER,
	other INTEGER,
	target INTEGER,
	outcomes JSON NOT NULL,
	note TEXT NOT NULL,
	strategy TEXT,
	details JSON NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(target) REFERENCES events (id)
);

CREATE TABLE attachments (
	event INTEGER NOT NULL,
	content BLOB NOT NULL, checksum INTEGER DEFAULT '0' NOT NULL,
	PRIMARY KEY (event),
	FOREIGN KEY(event) REFERENCES events (id)
);

CREATE TABLE row_copies (
	"row" INTEGER NOT NULL,
	inputs JSON NOT NULL,
	known JSON NOT NULL,
	state TEXT NOT NULL,
	outcomes JSON NOT NULL,
	replicates INTEGER NOT NULL, written JSON DEFAULT '{}' NOT NULL,
	PRIMARY KEY ("row")
);

CREATE TRIGGER events_never_delete BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

CREATE VIEW labels AS
SELECT row, state, inputs, outcomes, replicates FROM row_copies
WHERE state IN ('labelled', 'partial', 'infeasible');

CREATE TRIGGER events_never_update BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;

INSERT INTO alembic_version VALUES ('0003');
