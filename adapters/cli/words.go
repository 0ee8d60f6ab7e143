package cli

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tarnmem/tarn/ports"
)

// words are the arguments that make up a text or a query.
type words []string

// shield hides a leading dash from the parser. No argument can hold it.
const shield = "\x00"

func (w words) text() string { return strings.ReplaceAll(strings.Join(w, " "), shield, "") }

func takesWords(args []string) bool {
	names := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	return len(names) > 0 && names[0] == "remember" || len(names) > 1 && names[0] == "recall" && names[1] == "search"
}

// shieldWords lets "- use pnpm" and "-redis cache" through as words, since no
// flag has a blank in its name.
func shieldWords(args []string) []string {
	if !takesWords(args) {
		return args
	}
	return ports.Map(args, func(arg string) string {
		if strings.HasPrefix(arg, "-") && strings.ContainsFunc(arg, unicode.IsSpace) && !regexp.MustCompile(`^--[a-z-]+=`).MatchString(arg) {
			return shield + arg
		}
		return arg
	})
}
