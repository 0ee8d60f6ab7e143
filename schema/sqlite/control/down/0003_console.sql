DROP INDEX grants_issued_at;
DROP TABLE shard_statistics;
DROP TABLE traffic;
DROP TABLE sign_ins;
