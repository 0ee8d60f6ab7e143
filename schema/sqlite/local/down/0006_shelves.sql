DROP INDEX memories_shelf;
