-- SQLite needs no such query: it has one writer.
-- name: LocalLock :exec
SELECT pg_advisory_xact_lock(hashtextextended('tarn/local/' || current_schema(), 0));
