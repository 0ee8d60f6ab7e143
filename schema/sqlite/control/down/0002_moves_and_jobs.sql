DROP TABLE pool_statistics;
DROP TABLE nodes;
DROP INDEX jobs_run_at;
DROP TABLE jobs;
DROP INDEX moves_live;
DROP TABLE moves;
