-- A label store of format version 1. Every later release must open it: never edit this file.
PRAGMA application_id = 1936417132;
PRAGMA user_version = 1;
CREATE TABLE labels (sample_id NOT NULL PRIMARY KEY, label);
CREATE TABLE claims (sample_id NOT NULL PRIMARY KEY, asker INTEGER NOT NULL);
INSERT INTO labels VALUES (1, 'spam'), ('1', 7), ('skipped', NULL), ('float', 2.0);
INSERT INTO labels VALUES (CAST('18446744073709551615' AS BLOB), CAST('true' AS BLOB));
INSERT INTO claims VALUES ('left by a killed process', 0);
