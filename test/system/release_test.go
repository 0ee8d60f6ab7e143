package system

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	atlas "ariga.io/atlas/sql/migrate"

	"github.com/tarnmem/tarn/ports"
)

// widenedTables are those that the next release changes: a busy one a role.
var widenedTables = map[ports.Role]string{
	ports.RoleLocal: "memories", ports.RoleControl: "pool_routes", ports.RolePool: "records", ports.RoleReplay: "nonces",
}

// backfills keep a migration's locks for a moment, so that others meet them.
var backfills = map[ports.Dialect]string{
	ports.SQLite:   "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000) SELECT count(*) FROM n",
	ports.Postgres: "SELECT pg_sleep(0.1)",
}

// nextRelease is this one with one more migration in every role.
var nextRelease release = sync.OnceValues(func() (string, error) {
	replace := map[string]string{}
	for dialect, backfill := range backfills {
		for role, table := range widenedTables {
			script := fmt.Sprintf("ALTER TABLE %s ADD COLUMN next_release bigint NOT NULL DEFAULT 0;\n%s;\n", table, backfill)
			if err := overlayMigration(replace, filepath.Join(string(dialect), string(role), "migrations"), script); err != nil {
				return "", err
			}
		}
	}
	overlay := filepath.Join(buildDir, "overlay.json")
	encoded, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err := errors.Join(err, os.WriteFile(overlay, encoded, 0o600)); err != nil {
		return "", err
	}
	return build("tarn-next", "-overlay", overlay)
})

// overlayMigration adds script to a copy of a migration folder, and notes in
// replace which of the copy's files stand in for the original's.
func overlayMigration(replace map[string]string, folder, script string) error {
	original, copied := filepath.Join("..", "..", "schema", folder), filepath.Join(buildDir, folder)
	if err := os.CopyFS(copied, os.DirFS(original)); err != nil {
		return err
	}
	dir, err := atlas.NewLocalDir(copied)
	if err != nil {
		return err
	}
	files, err := dir.Files()
	name := fmt.Sprintf("%04d_next_release.sql", len(files)+1)
	if err := errors.Join(err, dir.WriteFile(name, []byte(script))); err != nil {
		return err
	}
	for _, file := range []string{name, atlas.HashFileName} {
		replace[filepath.Join(original, file)] = filepath.Join(copied, file)
	}
	sum, err := dir.Checksum()
	return errors.Join(err, atlas.WriteSumFile(dir, sum))
}
