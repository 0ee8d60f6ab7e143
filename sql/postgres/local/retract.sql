-- name: ReceiptDelete :many
DELETE FROM memory_receipts WHERE pool = @pool AND record = ANY(@ids::bytea[]) RETURNING operation;

-- name: ReceiptListByOperation :many
SELECT DISTINCT operation FROM memory_receipts WHERE pool = @pool AND operation = ANY(@ids::bytea[]);

-- name: CopyDelete :many
DELETE FROM memory_copies WHERE pool = @pool AND id = ANY(@ids::bytea[]) RETURNING memory;

-- name: MarkDelete :many
DELETE FROM memory_marks WHERE pool = @pool AND effect IN ('supersede', 'resolve', 'reopen')
  AND operation = ANY(@ids::bytea[]) RETURNING target;
