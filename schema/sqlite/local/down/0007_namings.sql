DROP INDEX project_namings_changed;
DROP TABLE project_namings;
