-- name: RelayGet :one
SELECT id, incarnation FROM relay;
