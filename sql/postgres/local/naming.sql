-- name: NamingListByRoot :many
SELECT * FROM project_namings WHERE root = @root ORDER BY name, became;

-- name: NamingListByName :many
SELECT * FROM project_namings WHERE name = @name ORDER BY root, became;

-- name: NamingListChanged :many
SELECT * FROM project_namings WHERE length(became) > 0 ORDER BY root, name, became;

-- name: NamingAdd :exec
INSERT INTO project_namings (root, name, became) VALUES (@root, @name, @became) ON CONFLICT DO NOTHING;

-- name: NamingDelete :exec
DELETE FROM project_namings WHERE root = @root AND name = @name AND became = @became;
