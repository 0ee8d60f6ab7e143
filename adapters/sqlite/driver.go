// Package sqlite stores every role in a SQLite file.
package sqlite

import (
	"context"
	"net/url"
	"path/filepath"

	"github.com/tarnmem/tarn/ports"
)

// Driver opens sqlite:// URLs.
type Driver struct{}

// Schemes implements [ports.Driver].
func (Driver) Schemes() []string { return []string{"sqlite"} }

// Open implements [ports.Driver].
func (Driver) Open(_ context.Context, options ports.OpenOptions) (ports.Database, error) {
	u, err := url.Parse(options.URL.Reveal())
	if err != nil || u.Host != "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" || !filepath.IsAbs(u.Path) {
		return nil, ports.ErrConfig.Withf("%s is not a SQLite URL", options.URL).
			WithHint("write sqlite:///absolute/path.db, with three slashes and no query")
	}
	return newDatabase(u.Path, options), nil
}
