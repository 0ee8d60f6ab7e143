package keyfile

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

const bookmarkSuffix = ".json"

type bookmarkJSON struct {
	Device ports.PublicKey `json:"device"`
	relayJSON
	Pending map[ports.PublicKey]ports.MemberRole `json:"pending,omitempty"`
}

type relayJSON struct {
	URL       string `json:"relay"`
	AllowHTTP bool   `json:"allow_http,omitempty"`
}

func bookmarkFile(pool ports.PoolID) string { return pool.String() + bookmarkSuffix }

// Bookmarked implements [ports.BookmarkStore].
func (s Store) Bookmarked() (pools []ports.PoolID, _ error) {
	files, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errFile.Wrap(err)
	}
	for _, file := range files {
		if pool, ok := ports.ParsePoolID(strings.TrimSuffix(file.Name(), bookmarkSuffix)); ok && file.Name() == bookmarkFile(pool) {
			pools = append(pools, pool)
		}
	}
	return pools, nil
}

// Bookmark implements [ports.BookmarkStore].
func (s Store) Bookmark(pool ports.PoolID) (ports.Bookmark, error) {
	text, err := s.read(bookmarkFile(pool))
	if err != nil {
		return ports.Bookmark{}, err
	}
	var saved bookmarkJSON
	if err := json.Unmarshal([]byte(text), &saved); err != nil {
		return ports.Bookmark{}, errDamaged.Withf("%s is damaged", s.path(bookmarkFile(pool))).
			WithHint("delete it; a sync writes it again from the database").Wrap(err)
	}
	return ports.Bookmark{Pool: pool, Device: saved.Device, Relay: ports.RelayAddress(saved.relayJSON), Pending: saved.Pending}, nil
}

// SaveBookmark implements [ports.BookmarkStore].
func (s Store) SaveBookmark(bookmark ports.Bookmark) error {
	text, err := json.Marshal(bookmarkJSON{bookmark.Device, relayJSON(bookmark.Relay), bookmark.Pending})
	if err != nil {
		return err
	}
	return s.write(bookmarkFile(bookmark.Pool), string(text), os.Rename)
}

// DeleteBookmark implements [ports.BookmarkStore].
func (s Store) DeleteBookmark(pool ports.PoolID) error { return s.remove(bookmarkFile(pool)) }
