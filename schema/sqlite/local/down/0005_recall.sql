DROP TABLE recall_trials;
DROP TABLE recall_comparison;
DROP INDEX recall_showings_time;
DROP TABLE recall_showings;
DROP INDEX memories_time;
DROP INDEX memories_newest;
