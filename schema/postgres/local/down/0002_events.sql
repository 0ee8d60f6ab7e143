DROP TABLE event_sources;
DROP INDEX events_prompts;
DROP INDEX events_time;
DROP INDEX events_conversation;
DROP INDEX events_id;
DROP TABLE events;
DROP INDEX conversations_unextracted;
DROP TABLE conversations;
