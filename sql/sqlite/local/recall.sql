-- name: ShowingList :many
SELECT memory FROM recall_showings WHERE audience = @audience ORDER BY memory;

-- name: ShowingAdd :exec
INSERT INTO recall_showings (audience, memory, shown_at)
SELECT @audience, j.value, @shown_at FROM json_each(CAST(@seqs AS TEXT)) j WHERE true
ON CONFLICT DO NOTHING;

-- name: ShowingClear :exec
DELETE FROM recall_showings WHERE audience = @audience OR shown_at < @before;

-- name: ComparisonCountOn :one
SELECT count(*) FROM recall_comparison WHERE collecting;

-- name: ComparisonSet :exec
INSERT INTO recall_comparison (singleton, collecting) VALUES (1, @collecting)
ON CONFLICT (singleton) DO UPDATE SET collecting = excluded.collecting;

-- name: TrialListNewest :many
SELECT * FROM recall_trials ORDER BY number DESC LIMIT @row_limit;

-- name: TrialPut :exec
INSERT INTO recall_trials (number, made_at, project, question, verdicts) VALUES (@number, @made_at, @project, @question, @verdicts)
ON CONFLICT (number) DO UPDATE SET verdicts = excluded.verdicts;

-- name: TrialDelete :exec
DELETE FROM recall_trials WHERE number IN (SELECT value FROM json_each(CAST(@numbers AS TEXT)));
