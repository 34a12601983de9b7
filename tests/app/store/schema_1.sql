-- A register as schema 1 wrote it, with one made-up audit. Never edit it.
BEGIN TRANSACTION;
CREATE TABLE audits (
            id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, sha256 TEXT NOT NULL,
            system_key TEXT NOT NULL, kind TEXT NOT NULL, system TEXT NOT NULL, owner TEXT NOT NULL,
            date TEXT NOT NULL, headline TEXT NOT NULL, standing TEXT NOT NULL,
            tone INTEGER NOT NULL, synthetic INTEGER NOT NULL, verdict TEXT, action TEXT, run TEXT,
            firm INTEGER, level REAL, unit TEXT,
            saved_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
INSERT INTO "audits" VALUES(1,'a9917dfd9d0740f47c7328bcc7d90d8fa0f6440d3ca1af93c76e99a76bbd0a70','14602d620256c90b20f8d300cb1aca6774fb65f5eaec2a2893461397a7460075','a','trajectory','a','','2026-01-01','Healthy','healthy',0,1,'healthy','continue',NULL,NULL,10.0,'states','2026-12-26 09:30:10');
CREATE TABLE decisions (
            id INTEGER PRIMARY KEY, digest TEXT NOT NULL REFERENCES audits (digest),
            decision TEXT NOT NULL, "by" TEXT NOT NULL, reason TEXT NOT NULL, date TEXT NOT NULL,
            review_by TEXT, self_declared INTEGER NOT NULL,
            saved_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
INSERT INTO "decisions" VALUES(1,'a9917dfd9d0740f47c7328bcc7d90d8fa0f6440d3ca1af93c76e99a76bbd0a70','approve','Board','Fine','2026-01-01','2026-06-30',1,'2026-12-26 09:30:10');
CREATE TABLE files (
            path TEXT PRIMARY KEY, stamp TEXT NOT NULL, sha256 TEXT NOT NULL, problem TEXT,
            refused_by TEXT);
INSERT INTO "files" VALUES('bundles/a-2026-01-01-a9917dfd9d0740f4.zip','64 1798277410994519625 1798277410995599403','14602d620256c90b20f8d300cb1aca6774fb65f5eaec2a2893461397a7460075',NULL,NULL);
CREATE INDEX audits_by_system ON audits (system_key);
CREATE INDEX audits_by_bytes ON audits (sha256);
CREATE TRIGGER no_update_of_audits BEFORE UPDATE ON audits BEGIN SELECT RAISE(ABORT, 'saved audits are never changed'); END;
CREATE TRIGGER no_delete_of_audits BEFORE DELETE ON audits BEGIN SELECT RAISE(ABORT, 'saved audits are never changed'); END;
CREATE TRIGGER no_update_of_decisions BEFORE UPDATE ON decisions BEGIN SELECT RAISE(ABORT, 'saved decisions are never changed'); END;
CREATE TRIGGER no_delete_of_decisions BEFORE DELETE ON decisions BEGIN SELECT RAISE(ABORT, 'saved decisions are never changed'); END;
COMMIT;
PRAGMA user_version = 1;
