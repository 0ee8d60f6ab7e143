package recall

import (
	"strings"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"

	"github.com/tarnmem/tarn/ports"
)

// Stem reduces a lower-case English word to what its forms share.
func Stem(lower string) string {
	if strings.ContainsFunc(lower, func(r rune) bool { return !isASCIILetter(r) }) {
		return lower
	}
	if base, ok := irregular[lower]; ok {
		lower = base
	}
	env := snowballstem.NewEnv(lower)
	english.Stem(env)
	return env.Current()
}

// irregular maps the forms that the stemmer cannot reach to their base, so that
// "why did we choose" finds "we chose".
var irregular = func() map[string]string {
	const forms = `become became,begin began begun,break broke broken,bring brought,build built,buy bought,
		catch caught,child children,choose chose chosen,come came,draw drew drawn,drive drove driven,eat ate eaten,
		fall fell fallen,feel felt,find found,fly flew flown,forget forgot forgotten,freeze froze frozen,
		get got gotten,give gave given,grow grew grown,hang hung,hear heard,hide hid hidden,hold held,index indices,
		keep kept,know knew known,lead led,lose lost,make made,mean meant,meet met,override overrode overridden,
		overwrite overwrote overwritten,pay paid,rebuild rebuilt,rewrite rewrote rewritten,run ran,say said,
		see saw seen,sell sold,send sent,show shown,sleep slept,speak spoke spoken,spend spent,steal stole stolen,
		take took taken,teach taught,tell told,think thought,throw threw thrown,understand understood,
		wake woke woken,win won,write wrote written`
	bases := map[string]string{}
	for verb := range strings.SplitSeq(forms, ",") {
		spellings := strings.Fields(verb)
		for _, form := range spellings[1:] {
			bases[form] = spellings[0]
		}
	}
	return bases
}()

// stopWords are indexed, for phrases, but a question is not about them.
var stopWords = func() map[string]bool {
	const list = `a about after again all also am an and any are aren as at be because been before being both but by
		can could couldn d did didn do does doesn doing don during each for from had hadn has hasn have haven having
		he her here hers herself him himself his how i if in into is isn it its itself just ll m many me might more
		most much my myself no nor not of on onto or other our ours ourselves please re s shall she should shouldn
		so some such t than that the their theirs them themselves then there these they this those through to too
		us ve very was wasn we were weren what when where whether which while who whom whose why will with would
		wouldn you your yours yourself`
	set := map[string]bool{}
	for stop := range strings.FieldsSeq(list) {
		set[stop] = true
	}
	return set
}()

// endings are what the stemmer takes off. A prefix that reaches into one is
// longer than the term that it should find.
var endings = strings.Fields(`ability able al ally ance ate ated ating ation ator ed ence ent er ful ible ical ies
	ing ion ity ive ization ize ized ment ness ous`)

// completions returns the stems of the words that prefix may be the start of,
// where they are shorter than prefix.
func completions(prefix string) []ports.Term {
	stems := []ports.Term{ports.Term(Stem(prefix))}
	for _, ending := range endings {
		for typed := 1; typed < len(ending); typed++ {
			if strings.HasSuffix(prefix, ending[:typed]) {
				// With under four letters typed, a match is an accident.
				if found := Stem(prefix + ending[typed:]); len(prefix) >= 4 {
					stems = append(stems, ports.Term(found))
				}
			}
		}
	}
	return stems
}
