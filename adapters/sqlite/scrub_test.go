package sqlite

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"
)

// notes is a table whose rows shrink, as erased events and forgotten records do.
type notes struct {
	*testing.T
	db     *database
	random *rand.Rand
	erased map[string]bool
}

const noteCount = 3000

func newNotes(t *testing.T, setup string) notes {
	n := notes{t, openFile(t, filepath.Join(t.TempDir(), "db"), true), rand.New(rand.NewPCG(1, 2)), map[string]bool{}}
	n.must(n.db.borrow(t.Context(), n.db.writer, func(c *conn) error {
		return c.script(t.Context(), setup+"CREATE TABLE notes (id INTEGER PRIMARY KEY, body BLOB)")
	}))
	return n
}

func (n notes) fill() {
	n.must(n.db.write(n.Context(), func(c *conn) error {
		return each(n.random.Perm(noteCount), func(id int) error {
			length := 5 + n.random.IntN(100)
			if id%50 == 0 {
				length *= 40 // past a page
			}
			_, err := c.ExecContext(n.Context(), "INSERT INTO notes VALUES (?, ?)", id, bytes.Repeat([]byte(noteOf(id)), length))
			return err
		})
	}))
}

func noteOf(id int) string { return fmt.Sprintf("<note%04d>", id) }

func (n notes) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n notes) erase(count int) {
	n.must(n.db.write(n.Context(), func(c *conn) error {
		for range count {
			id := n.random.IntN(noteCount)
			n.erased[noteOf(id)] = true
			if _, err := c.ExecContext(n.Context(), "UPDATE notes SET body = x'' WHERE id = ?", id); err != nil {
				return err
			}
		}
		return c.oweScrub(n.Context())
	}))
}

// inFiles counts the notes that the files hold.
func (n notes) inFiles() (erased, kept int) {
	n.must(n.db.Close()) // reading an open file would drop its locks
	file, _ := os.ReadFile(n.db.path)
	log, _ := os.ReadFile(n.db.path + "-wal")
	found := regexp.MustCompile(`<note\d{4}>`).FindAllString(string(file)+string(log), -1)
	slices.Sort(found)
	for _, note := range slices.Compact(found) {
		if n.erased[note] {
			erased++
		} else {
			kept++
		}
	}
	return erased, kept
}

func (n notes) wantOwed(want bool) {
	n.Helper()
	if owed, err := n.db.Scrubber().Owed(n.Context()); err != nil || owed != want {
		n.Fatalf("a scrub is owed: %t, %v", owed, err)
	}
}

func (n notes) wantClean() {
	n.Helper()
	verdict, err := query(n.Context(), n.db, func(c *conn) (verdict string, err error) {
		err = c.QueryRowContext(n.Context(), "PRAGMA integrity_check").Scan(&verdict)
		return verdict, err
	})
	if erased, kept := n.inFiles(); err != nil || verdict != "ok" || erased > 0 || kept != noteCount-len(n.erased) {
		n.Errorf("the files are %q (%v), with %d erased notes and %d of %d kept ones", verdict, err, erased, kept, noteCount-len(n.erased))
	}
}

func TestAScrubClearsWhatSecureDeleteLeaves(t *testing.T) {
	for name, setup := range map[string]string{"plain": "", "with page maps": "PRAGMA auto_vacuum = FULL; VACUUM;"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNotes(t, setup)
			n.fill()
			n.wantOwed(false)
			n.erase(noteCount)
			if erased, _ := n.inFiles(); erased == 0 {
				t.Fatal("secure_delete has left nothing, so this test shows nothing")
			}
			n.db = openFile(t, n.db.path, true)
			n.wantOwed(true)
			n.must(n.db.Scrubber().Scrub(t.Context()))
			n.wantOwed(false)
			if log, err := os.Stat(n.db.path + "-wal"); err != nil || log.Size() > 16<<10 {
				t.Errorf("the log holds more than the scrub's last page: %v", err)
			}
			n.wantClean()
		})
	}
}

func TestAScrubFindsTheLogBehindALink(t *testing.T) {
	t.Parallel()
	n, link := newNotes(t, ""), filepath.Join(t.TempDir(), "link.db")
	n.erase(1)
	n.must(os.Symlink(n.db.path, link))
	n.must(openFile(t, link, true).Scrubber().Scrub(t.Context()))
	n.wantOwed(false)
}

func TestAScrubClearsThePagesWrittenDuringItsSearch(t *testing.T) {
	t.Parallel()
	n := newNotes(t, "")
	n.erase(0)
	// With the writer in hand, the scrub gets as far as its snapshot.
	writer, done := <-n.db.writer, make(chan error)
	go func() { done <- n.db.Scrubber().Scrub(t.Context()) }()
	for n.db.waits.Load() == 0 {
		runtime.Gosched()
	}
	other := n
	other.db = openFile(t, n.db.path, true)
	other.fill()
	other.erase(noteCount)
	n.must(other.db.Close())
	n.db.writer <- writer
	n.must(<-done)
	n.wantClean()
}
