package extract

import (
	"slices"
	"strings"

	"github.com/tarnmem/tarn/domain/recall"
)

// rivals are the tools and styles of which a project uses one.
var rivals = [...]phrases{
	"npm|pnpm|yarn|bun", "pip|uv|poetry|pipenv|conda|pdm", "jest|vitest|mocha|jasmine", "pytest|unittest", "playwright|cypress|selenium",
	"tabs|spaces", "prettier|biome", "eslint|oxlint", "ruff|flake8|pylint", "mypy|pyright", "docker|podman", "webpack|vite|rollup|parcel",
	"maven|gradle", "camelcase|snake_case|kebab-case", "single-quotes|double-quotes", "logrus|zap|slog|zerolog", "terraform|opentofu|pulumi",
}

func rivalsOf(word string) phrases {
	for _, group := range rivals {
		if group.holds(word) {
			return group
		}
	}
	return ""
}

const (
	negations phrases = "not|never|don't|dont|no|stop|quit|avoid|instead-of|over|without"
	scopes    phrases = "for|in|on|when|whenever|inside|under|before|after"
	// empty words say nothing of what a rule is about.
	empty phrases = ",|:|\"|a|an|the|i|i've|we|we're|we've|you|our|my|your|it|this|that|is|are|be|do|to|of|and|or|with|as|at|by|all|any|always|ever|only|just|" +
		"use|uses|using|prefer|please|should|must|instead|now|here|anymore|more|longer|from|going|forward|future|repo|repository|project|codebase|" +
		"everything|everywhere|switch|switched|moved|migrated|later|eventually|let's|actually|decided|chose|went"
	// A rule "for installing packages" is no narrower than one without.
	everyday phrases = "install|installing|installs|package|packages|dependencies|deps|scripts|commands|indentation|indenting|formatting|code|running"
)

// contentOf returns the stems of the words that carry meaning.
func contentOf(w words) (stems []string) {
	for _, word := range w.list() {
		switch {
		case empty.holds(word) || scopes.holds(word):
		case rivalsOf(word) != "":
			stems = append(stems, word)
		default:
			stems = append(stems, recall.Stem(word))
		}
	}
	return stems
}

// A stance is what a rule is for and against, and where it applies.
type stance struct{ wanted, rejected, scope []string }

var compounds = strings.NewReplacer(
	" instead of ", " instead-of ", " rather than ", " instead-of ", " single quotes ", " single-quotes ", " double quotes ", " double-quotes ",
)

func stanceOf(w words) (s stance) {
	w, _, _ = w.cut(reasons)
	w = words(compounds.Replace(string(w.without("no ,|nope"))))
	against, scoped, moving := false, false, w.has("switch|switched|moved|migrated")
	for _, word := range w.list() {
		stems := contentOf(words(word))
		switch {
		case negations.holds(word) || moving && word == "from":
			against, scoped = true, false
		case word == "," || word == "but" || word == "always" || moving && word == "to":
			against, scoped = false, false
		case word == "use" || word == "prefer":
			against, scoped = against && len(s.rejected) == 0, false
		case scopes.holds(word):
			scoped = true
		case scoped && rivalsOf(word) == "":
			if !everyday.holds(word) {
				s.scope = append(s.scope, stems...)
			}
		case against:
			s.rejected = append(s.rejected, stems...)
		default:
			s.wanted = append(s.wanted, stems...)
		}
	}
	return s
}

// repeats reports whether the two say the same in other words.
func (s stance) repeats(other stance) bool {
	return len(s.wanted)+len(s.rejected) > 0 && same(s.wanted, other.wanted) && same(s.rejected, other.rejected) && same(s.scope, other.scope)
}

// contradicts reports whether s, said later, takes the place of old. A rule for
// a narrower scope is an exception, and leaves the old one standing.
func (s stance) contradicts(old stance) bool {
	if s.renumbers(old) {
		return true
	}
	named := len(old.wanted) > 0 && same(s.rejected, old.wanted)
	if len(s.scope) > 0 && !overlap(s.scope, old.scope) && (len(old.scope) > 0 || !named || len(s.wanted) == 0) {
		return false
	}
	if len(s.scope) > 0 && len(old.scope) > 0 && !within(s.scope, old.scope) && !within(old.scope, s.scope) {
		return false
	}
	if named || len(old.rejected) > 0 && same(s.wanted, old.rejected) {
		return true
	}
	return slices.ContainsFunc(old.wanted, func(tool string) bool {
		group := rivalsOf(tool)
		if group == "" || slices.Contains(s.wanted, tool) {
			return false
		}
		// A rule that only mentions a tool in passing is not about it.
		return len(s.rejected) <= 2 && slices.Contains(s.rejected, tool) && (len(s.rejected) == 1 || len(s.wanted) > 0) ||
			slices.ContainsFunc(s.wanted, group.holds) && (len(old.scope) == 0 || len(s.scope) > 0) && (len(old.wanted) <= 2 || overlap(s.wanted, old.wanted))
	})
}

// renumbers knows "wrap at 100" after "wrap at 80".
func (s stance) renumbers(old stance) bool {
	isNumber := func(word string) bool { return strings.Trim(word, "0123456789.") == "" }
	now, then := slices.Concat(s.wanted, s.scope), slices.Concat(old.wanted, old.scope)
	if same(now, then) || !slices.ContainsFunc(now, isNumber) || !slices.ContainsFunc(then, isNumber) {
		return false
	}
	now = slices.DeleteFunc(now, isNumber)
	return len(now) > 0 && same(now, slices.DeleteFunc(then, isNumber))
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(word string) bool { return !slices.Contains(all, word) })
}

func same(a, b []string) bool { return within(a, b) && within(b, a) }

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(word string) bool { return slices.Contains(b, word) })
}
