-- name: MemoryCountActive :one
SELECT count(*) FROM memories WHERE state = 'active';
