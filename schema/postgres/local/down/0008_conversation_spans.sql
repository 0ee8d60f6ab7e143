DROP INDEX conversations_project;
