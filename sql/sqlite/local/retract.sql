-- name: ReceiptDelete :many
DELETE FROM memory_receipts WHERE pool = @pool AND record IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT))) RETURNING operation;

-- name: ReceiptListByOperation :many
SELECT DISTINCT operation FROM memory_receipts WHERE pool = @pool AND operation IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT)));

-- name: CopyDelete :many
DELETE FROM memory_copies WHERE pool = @pool AND id IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT))) RETURNING memory;

-- name: MarkDelete :many
DELETE FROM memory_marks WHERE pool = @pool AND effect IN ('supersede', 'resolve', 'reopen')
  AND operation IN (SELECT unhex(value) FROM json_each(CAST(@ids AS TEXT))) RETURNING target;
