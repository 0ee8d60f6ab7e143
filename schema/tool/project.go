package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
)

var dialects = []ports.Dialect{ports.SQLite, ports.Postgres}

// A project is a checkout, and the engines to try its schemas on.
type project struct {
	root    string
	engines engines
}

func (p project) tree() fs.FS { return os.DirFS(p.root) }

func (p project) write(name string, content []byte) error {
	name = filepath.Join(p.root, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, content, 0o644)
}

// glob is for patterns that are known to be well formed.
func glob(tree fs.FS, pattern string) []string {
	names, _ := fs.Glob(tree, pattern)
	return names
}

// rolesIn returns the roles that have a folder in any dialect.
func rolesIn(trees ...fs.FS) (roles []ports.Role) {
	for _, tree := range trees {
		for _, name := range glob(tree, "schema/*/*/*.sql") {
			roles = append(roles, ports.Role(path.Base(path.Dir(name))))
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// A folder is one role in one dialect.
type folder struct {
	dialect ports.Dialect
	role    ports.Role
}

func foldersOf(roles ...ports.Role) (folders []folder) {
	for _, role := range roles {
		for _, dialect := range dialects {
			folders = append(folders, folder{dialect, role})
		}
	}
	return folders
}

func (f folder) String() string { return path.Join("schema", string(f.dialect), string(f.role)) }

func fileName(m ports.Migration) string { return fmt.Sprintf("%04d_%s.sql", m.Version, m.Name) }

func (f folder) upFile(m ports.Migration) string {
	return path.Join(f.String(), "migrations", fileName(m))
}

func (f folder) downFile(m ports.Migration) string { return path.Join(f.String(), "down", fileName(m)) }

func (f folder) catalogFile(m ports.Migration) string {
	return fmt.Sprintf("%s/catalog/%04d.json", f, m.Version)
}

// desired returns the desired schema: the folder's own files, in name order.
func (f folder) desired(tree fs.FS) (string, error) {
	var script strings.Builder
	for _, name := range glob(tree, f.String()+"/*.sql") {
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			return "", err
		}
		script.WriteString(string(content) + "\n")
	}
	return script.String(), nil
}

// history returns the migrations as the binary would read them.
func (f folder) history(tree fs.FS) ([]ports.Migration, error) {
	schemas, err := fs.Sub(tree, "schema")
	if err != nil {
		return nil, err
	}
	history, err := schema.Read(schemas, f.dialect, f.role)
	if err == nil && len(history) == 0 {
		err = errors.New("there is no baseline")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, recordHint)
	}
	return history, nil
}
