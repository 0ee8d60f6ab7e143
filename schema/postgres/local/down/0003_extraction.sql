DROP TABLE model_calls;
DROP TABLE memory_origins;
DROP TABLE extractions;
