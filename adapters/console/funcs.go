package console

import (
	"fmt"
	"html/template"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/tarnmem/tarn/ports"
)

// A caption is the dot of the components that are only words.
type caption struct {
	Head, Text string
	More       string
}

func newCaption(head string, rest ...any) caption {
	texts := append(ports.Map(rest, func(part any) string { return fmt.Sprint(part) }), "", "")
	return caption{head, texts[0], texts[1]}
}

// A pager links to the pages beside this one. Either link may be empty.
type pager struct{ First, Next string }

// pagerOf keeps the request's query, and sets the parameter that holds a
// cursor. An empty next ends the list.
func pagerOf(r *http.Request, parameter, next string) pager {
	var links pager
	query := r.URL.Query()
	if query.Get(parameter) != "" {
		query.Del(parameter)
		links.First = "?" + query.Encode()
	}
	if next != "" {
		query.Set(parameter, next)
		links.Next = "?" + query.Encode()
	}
	return links
}

func (s *site) kitFuncs() template.FuncMap {
	return template.FuncMap{
		"root":     func() string { return s.root },
		"static":   func(name string) string { return s.root + "static/" + name + "?v=" + staticVersion() },
		"caption":  newCaption,
		"problem":  ports.Classify,
		"sentence": sentence,
		"count":    func(n any) string { return humanize.Comma(integer(n)) },
		"bytes":    func(n any) string { return humanize.IBytes(uint64(max(integer(n), 0))) },
		"plural":   plural,
		"relative": func(t time.Time) string { return relative(t, s.clock.Now()) },
	}
}

// integer widens whichever integer a template has.
func integer(n any) int64 { return reflect.ValueOf(n).Convert(reflect.TypeFor[int64]()).Int() }

func plural(n any, one, many string) string {
	if integer(n) == 1 {
		return "1 " + one
	}
	return humanize.Comma(integer(n)) + " " + many
}

func relative(t, now time.Time) string {
	if now.Sub(t).Abs() < 5*time.Second {
		return "just now"
	}
	return humanize.RelTime(t, now, "ago", "from now")
}

// A phrase is a run of a sentence.
type phrase struct {
	Text string
	Code bool
}

// sentence dresses an error's message or hint: a capital, a full stop, and code
// where it has backquotes.
func sentence(text string) []phrase {
	if text == "" {
		return nil
	}
	// An ID or a file's name keeps its spelling.
	if word, _, _ := strings.Cut(text, " "); !strings.ContainsAny(word, "_./") {
		first, size := utf8.DecodeRuneInString(text)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	text = strings.TrimSuffix(text, ".") + "."
	var phrases []phrase
	for i, part := range strings.Split(text, "`") {
		phrases = append(phrases, phrase{part, i%2 == 1})
	}
	return phrases
}
