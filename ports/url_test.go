package ports_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/ports"
)

func TestURLShowsAllButItsPassword(t *testing.T) {
	for raw, want := range map[string]string{
		"":                                  "",
		" sqlite:///var/tarn.db\r\n":        "sqlite:///var/tarn.db",
		"postgres://me@db:5432/tarn":        "postgres://me@db:5432/tarn",
		"postgres://me:pw@db1,db2/tarn?a=b": "postgres://me:xxxxx@db1,db2/tarn?a=b",
		"postgres://me:p%40w=@db/tarn":      "postgres://me:xxxxx@db/tarn",
		"postgres://db/tarn?password=pw&sslmode=require": "postgres://db/tarn?password=xxxxx&sslmode=require",
		"host=db password=pw":                            "(not a URL)",
	} {
		if got := ports.NewDatabaseURL(raw).String(); got != want {
			t.Errorf("%q shows as %q, want %q", raw, got, want)
		}
	}
}

// FuzzURLHidesPassword brackets any text with marks that must not show.
func FuzzURLHidesPassword(f *testing.F) {
	for _, middle := range []string{"", "@", "/", "?", "#", ":", "%", "%zz", "&", "&a=", "\n", " ", "\xff", "://", "?password=", "@h/?password=", "&sslmode=", "&sslkey="} {
		f.Add(middle)
	}
	f.Fuzz(func(t *testing.T, middle string) {
		const mark = "ZQ7"
		password := mark + middle + mark
		for _, layout := range []string{
			"postgres://me:PW@db/tarn", "postgresql://:PW@db:5432/tarn?sslmode=disable", "postgres://me@corp:PW@[::1]/tarn",
			"postgres://me@db/tarn?password=PW", "postgres://db:5432/tarn?sslpassword=PW&sslmode=require",
			"postgres://me:PW@db/tarn?password=PW", "postgres://db/tarn?pass%77ord=PW", "postgres://db/tarn?password =PW",
			"postgres:/me:PW@db/tarn", "me:PW@db/tarn", "host=db password=PW", "sqlite://me:PW@/tarn.db",
		} {
			url := ports.NewDatabaseURL(strings.ReplaceAll(layout, "PW", password))
			hidden := struct{ url ports.DatabaseURL }{url}
			encoded, err := json.Marshal(ports.DatabaseConfig{URL: url})
			if err != nil {
				t.Fatal(err)
			}
			shown := &strings.Builder{}
			fmt.Fprintf(shown, "%v %+[1]v %#[1]v %[1]q %+[2]v %#[2]v %[3]s %[4]s", url, hidden, encoded, url.Scheme())
			slog.New(slog.NewTextHandler(shown, nil)).Info("", "url", url)
			if strings.Contains(shown.String(), mark) {
				t.Errorf("%q shows as %s", url.Reveal(), url)
			}
		}
	})
}
