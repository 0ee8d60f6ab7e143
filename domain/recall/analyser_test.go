package recall

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tarnmem/tarn/ports"
)

// The index is stored data: when this fails, raise analyserVersion too.
func TestTermsOfThisVersion(t *testing.T) {
	memory := ports.Memory{
		Content: ports.Content{Ref: "BUG-12", Text: "We ran parseHTTPHeaders in user_cache.go: TS2345, C++, naïve URLs 数据库"},
		Details: ports.Details{Time: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), By: "Ann", Files: "a/b.c"},
	}
	const want = "we run parsehttphead in user cach go ts2345 c naiv url 数据 据库 | " +
		"p:1 t:202603 t:20260301 @ann a b c b.c bug bug12 pars http header usercach usercache.go ts 2345 c++ 数 据 库"
	if got := newAnalyser().entryTerms(&memory, projectTerm(1)); got != want || analyserVersion != 1 {
		t.Errorf("version %d gives\n%s\nwant\n%s", analyserVersion, got, want)
	}
}

// The drivers rely on what [ports.Term] promises.
func FuzzTerms(f *testing.F) {
	f.Add("a\"b\\c 'd' x|y \x00 É ⑴ ℀ ＂ ™ é" + strings.Repeat("é", 99))
	valid := regexp.MustCompile(`^(?:[a-z0-9.+#@:]|[^\x00-\x7f])+$`)
	f.Fuzz(func(t *testing.T, text string) {
		newAnalyser().analyse(text, func(found token) {
			if term := string(found.term); !valid.MatchString(term) || !utf8.ValidString(term) || len(term) > maxTermBytes {
				t.Fatalf("term %q", term)
			}
		})
	})
}
