package ports

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

// DatabaseURL locates a database. Every way of printing it hides its
// passwords; only [DatabaseURL.Reveal] returns them.
type DatabaseURL struct {
	// A pointer, so that fmt prints an address where it cannot call String.
	raw *string
}

// NewDatabaseURL wraps raw, without the space that pasting leaves around it.
func NewDatabaseURL(raw string) DatabaseURL {
	raw = strings.TrimSpace(raw)
	return DatabaseURL{raw: &raw}
}

// SQLiteURL locates the SQLite file at the absolute path.
func SQLiteURL(path string) DatabaseURL {
	if filepath.VolumeName(path) != "" {
		path = "/" + filepath.ToSlash(path) // sqlite:///C:/folder/file.db
	}
	return NewDatabaseURL((&url.URL{Scheme: "sqlite", Path: path}).String())
}

// Reveal returns the URL with its passwords, for a driver to connect with.
func (u DatabaseURL) Reveal() string {
	if u.raw == nil {
		return ""
	}
	return *u.raw
}

// IsZero reports whether no URL was given.
func (u DatabaseURL) IsZero() bool { return u.Reveal() == "" }

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// Scheme returns what stands before "://", or "" if u is not a URL.
func (u DatabaseURL) Scheme() string {
	return strings.TrimSuffix(urlScheme.FindString(u.Reveal()), "://")
}

// A mistyped URL does not parse, and its password may hold any character, so
// these hide too much rather than too little. A percent-encoded name may spell
// "password".
var (
	passwordParameter = regexp.MustCompile(`(?is)((?:password\s*|[?&][^=&]*%[^=&]*)=).*?(&sslmode=[a-z-]+$|$)`)
	passwordUserinfo  = regexp.MustCompile(`(?s)^([^:]*://[^:]*:).*@`)
)

// HasPasswordParameter reports whether a password may stand in u's query.
func (u DatabaseURL) HasPasswordParameter() bool { return passwordParameter.MatchString(u.Reveal()) }

func (u DatabaseURL) String() string {
	if !u.IsZero() && u.Scheme() == "" {
		return "(not a URL)"
	}
	shown := passwordParameter.ReplaceAllString(u.Reveal(), "${1}xxxxx$2")
	if strings.Count(shown, "@") < strings.Count(u.Reveal(), "@") && passwordUserinfo.MatchString(u.Reveal()) {
		return u.Scheme() + "://xxxxx" // either rule could end inside the other's password
	}
	return passwordUserinfo.ReplaceAllString(shown, "${1}xxxxx@")
}

// MarshalText returns the redacted URL.
func (u DatabaseURL) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText reads a URL from a configuration file or a flag.
func (u *DatabaseURL) UnmarshalText(text []byte) error {
	*u = NewDatabaseURL(string(text))
	return nil
}
