// Package schema embeds each role's migrations. A role's folder holds
//
//	*.sql                      the desired schema
//	migrations/0002_name.sql   an Atlas migration directory, with atlas.sum
//	down/0002_name.sql         what reverts each migration after the baseline
//	catalog/0002.json          the role's catalog at each version
package schema

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"ariga.io/atlas/sql/migrate"

	"github.com/tarnmem/tarn/ports"
)

//go:embed */*/*/*
var embedded embed.FS

// History implements [ports.Histories] with the embedded migrations.
func History(dialect ports.Dialect, role ports.Role) ([]ports.Migration, error) {
	return Read(embedded, dialect, role)
}

// Read loads a role's migrations from a tree laid out like this package's
// folder, and checks them against their atlas.sum.
func Read(tree fs.FS, dialect ports.Dialect, role ports.Role) ([]ports.Migration, error) {
	folder := path.Join(string(dialect), string(role))
	history, err := readFolder(tree, folder)
	if err != nil {
		return nil, fmt.Errorf("migrations of schema/%s: %w", folder, err)
	}
	return history, nil
}

func readFolder(tree fs.FS, folder string) ([]ports.Migration, error) {
	dir, err := validatedDir(tree, path.Join(folder, "migrations"))
	if err != nil {
		return nil, err
	}
	files, err := dir.Files()
	if err != nil {
		return nil, err
	}
	sums, err := migrate.NewHashFile(files)
	if err != nil {
		return nil, err
	}
	history := make([]ports.Migration, len(files))
	for i, file := range files {
		number := fmt.Sprintf("%04d", i+1)
		if !strings.HasPrefix(file.Name(), number+"_") {
			return nil, fmt.Errorf("%s should be number %s", file.Name(), number)
		}
		checksum, sumErr := sums.SumByName(file.Name())
		down, downErr := readOptional(tree, path.Join(folder, "down", file.Name()))
		catalog, catalogErr := readOptional(tree, path.Join(folder, "catalog", number+".json"))
		if err := errors.Join(sumErr, downErr, catalogErr); err != nil {
			return nil, err
		}
		history[i] = ports.Migration{
			Version: ports.SchemaVersion(i + 1), Name: file.Desc(), Checksum: checksum,
			Up: string(file.Bytes()), Down: string(down), Catalog: catalog,
		}
	}
	return history, nil
}

func validatedDir(tree fs.FS, folder string) (*migrate.MemDir, error) {
	entries, err := fs.ReadDir(tree, folder)
	if err != nil {
		return nil, err
	}
	dir := &migrate.MemDir{}
	for _, entry := range entries {
		content, err := fs.ReadFile(tree, path.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		if err := dir.WriteFile(entry.Name(), content); err != nil {
			return nil, err
		}
	}
	return dir, migrate.Validate(dir)
}

func readOptional(tree fs.FS, name string) ([]byte, error) {
	content, err := fs.ReadFile(tree, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}
