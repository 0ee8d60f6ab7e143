// Package sqlite stores every role in a SQLite file.
package sqlite

import (
	"context"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

// Driver opens sqlite:// URLs.
type Driver struct{}

// Schemes implements [ports.Driver].
func (Driver) Schemes() []string { return []string{"sqlite"} }

// Open implements [ports.Driver].
func (Driver) Open(_ context.Context, options ports.OpenOptions) (ports.Database, error) {
	u, err := url.Parse(options.URL.Reveal())
	if err != nil || u.Host != "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || !filepath.IsAbs(pathOf(u)) {
		return nil, ports.ErrConfig.Withf("%s is not a SQLite URL", options.URL).
			WithHint("write sqlite:///absolute/path.db, with three slashes and no query")
	}
	return newDatabase(pathOf(u), options), nil
}

// pathOf drops the slash that a URL has before a Windows drive.
func pathOf(u *url.URL) string {
	if rest := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(rest) != "" {
		return filepath.FromSlash(rest)
	}
	return u.Path
}

// fileURI names a file as SQLite reads it.
func fileURI(path string, settings url.Values) string {
	return "file" + strings.TrimPrefix(ports.SQLiteURL(path).Reveal(), "sqlite") + "?" + settings.Encode()
}
