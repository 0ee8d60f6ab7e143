-- name: BackupList :many
SELECT * FROM backups ORDER BY taken_at DESC;

-- name: BackupPut :exec
INSERT INTO backups (kind, taken_at, node, file, size) VALUES (@kind, @taken_at, @node, @file, @size)
ON CONFLICT (kind) DO UPDATE SET taken_at = excluded.taken_at, node = excluded.node, file = excluded.file, size = excluded.size;
