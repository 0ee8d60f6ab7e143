package capture

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/tarnmem/tarn/ports"
)

// Exclusions say what is never captured.
type Exclusions struct {
	home            string
	projects, paths []string
}

// NewExclusions checks the patterns. Home is what a leading ~ stands for.
func NewExclusions(config ports.CaptureConfig, home string) (Exclusions, error) {
	for _, pattern := range slices.Concat(config.ExcludeProjects, config.ExcludePaths) {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return Exclusions{}, fmt.Errorf("capture cannot exclude %q, which is not a glob pattern", pattern)
		}
	}
	for _, pattern := range config.ExcludeProjects {
		if commit, named := strings.CutPrefix(pattern, "commit:"); named && commit != "*" {
			return Exclusions{}, fmt.Errorf("capture cannot exclude %q, a name that ends with the project's first remote; give its folder's name", pattern)
		}
	}
	home = slashed(home)
	return Exclusions{
		home:     home,
		projects: ports.Map(config.ExcludeProjects, strings.ToLower),
		paths: ports.Map(config.ExcludePaths, func(pattern string) string {
			if pattern == "~" || strings.HasPrefix(pattern, "~/") {
				return path.Join(home, pattern[1:])
			} else if rooted := slashed(pattern); path.IsAbs(rooted) {
				return path.Clean(rooted)
			}
			return path.Join("/**", pattern)
		}),
	}, nil
}

// coverProject also tries the work tree's own name, so that a project stays
// excluded when it gets a commit or a remote.
func (e Exclusions) coverProject(here ports.Workspace) bool {
	return covers(e.projects, strings.ToLower(string(here.Project))) ||
		here.Root != "" && covers(e.projects, strings.ToLower(path.Base(slashed(here.Root))))
}

func (e Exclusions) coverPath(name string) bool { return covers(e.paths, slashed(name)) }

// coverCall reports whether a tool's files, or a word of its command, are excluded.
func (e Exclusions) coverCall(folder string, call ports.EventBody) bool {
	return len(e.paths) > 0 && slices.ContainsFunc(named(call), func(name string) bool {
		if onDrive(folder) {
			name = strings.ReplaceAll(name, `\`, "/")
		}
		for _, home := range [...]string{"~/", "$HOME/", "${HOME}/"} {
			if rest, atHome := strings.CutPrefix(name, home); atHome {
				name = path.Join(e.home, rest)
			}
		}
		return e.coverPath(absolute(slashed(folder), slashed(name)))
	})
}

func onDrive(name string) bool {
	return len(name) > 2 && unicode.IsLetter(rune(name[0])) && (name[1:3] == `:\` || name[1:3] == ":/")
}

// slashed spells a Windows path like /C:/folder/file, and leaves any other alone.
func slashed(name string) string {
	if !onDrive(name) {
		return name
	}
	return "/" + strings.ToUpper(name[:1]) + strings.ReplaceAll(name[1:], `\`, "/")
}

// covers reports whether a pattern matches name, or a folder above it.
func covers(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern, name := norm.NFC.String(pattern), norm.NFC.String(name) // an accent has two spellings
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
	})
}

// named lists all that may be a path in a call.
func named(call ports.EventBody) []string {
	return slices.Concat(call.Files, words(call.Command), quotedWords(call.Command))
}

func endsWord(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`;|&<>()=", r) }

func words(command string) []string { return strings.FieldsFunc(command, endsWord) }

// quotedWords splits as a shell does, so that a path keeps its spaces.
func quotedWords(command string) (found []string) {
	var word []rune
	var quote rune
	escaped := false
	for _, r := range command {
		switch {
		case escaped:
			word, escaped = append(word, r), false
		case r == '\\' && quote != '\'':
			escaped = true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		case quote != 0 || !endsWord(r):
			word = append(word, r)
		default:
			found, word = append(found, string(word)), word[:0]
		}
	}
	return slices.DeleteFunc(append(found, string(word)), func(word string) bool { return word == "" })
}

// isRecall reports whether a call asks tarn itself, whose answers are memories
// already.
func isRecall(call ports.EventBody) bool {
	spoken := words(call.Command)
	for i := 1; i < len(spoken); i++ {
		verb := spoken[i]
		if verb == "--json" && i+1 < len(spoken) {
			verb = spoken[i+1]
		}
		if path.Base(spoken[i-1]) == "tarn" && slices.Contains([]string{"recall", "export", "remember", "forget", "resolve", "reopen", "hook"}, verb) {
			return true
		}
	}
	return strings.HasPrefix(call.Tool, "mcp__tarn__")
}

func absolute(folder, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(folder, name)
}

// within returns name relative to root, if it lies there.
func within(root, name string) (relative string, ok bool) {
	if root == "" {
		return name, false
	}
	relative, ok = strings.CutPrefix(name, strings.TrimSuffix(root, "/")+"/")
	return relative, ok || name == root
}
