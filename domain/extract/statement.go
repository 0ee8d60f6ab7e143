package extract

import (
	"slices"
	"strings"
)

const (
	standing phrases = "from now on|from here on|going forward|in future|in the future|as a rule|as a general rule|for future reference"
	places   phrases = "in this repo|in this repository|in this project|in this codebase|for this repo|for this project|on this project|in our codebase|around here"
	passing  phrases = "for now|this time|yesterday|from before|today|tonight|this once|just once|yet|right now|for the moment|temporarily|until|this task|this pr|" +
		"this one|this change|this commit|this session|this conversation|this chat|this function|this test|this case|this line|this file"
	// orders are the verbs that a rule can start with.
	orders phrases = "use|run|keep|write|add|put|prefer|avoid|make|check|ask|commit|push|force|force-push|rebase|squash|merge|edit|touch|modify|change|" +
		"delete|remove|import|export|call|return|throw|log|print|store|name|prefix|wrap|format|indent|sort|include|pin|install|update|" +
		"test|lint|build|deploy|create|open|reply|respond|answer|explain|show|tell|give|document|validate|handle|pass|set|follow|start|" +
		"end|mock|hardcode|hard-code|skip|disable|ignore|swallow|catch|leave|mention|sign|branch|bump|regenerate|generate|read|do|be|" +
		"let|quote|escape|close|declare|define|annotate|expose|send|share|amend|rely|assume|trust|work|stick|go|apply|treat|round|specify"
	// A tool that is named in a complaint is its setting, and no choice.
	complaints phrases = "but|and it|and now|and the|and i|and just|fails|failed|failing|broken|broke|crashes|crashing|keeps|doesn't|won't"
	vague      phrases = "it|that|this|them|those|these|so|again"
	reasons    phrases = "because|since|so that|to avoid|as it|as they|given that|due to|which avoids|which keeps|which lets"
)

// preferenceIn returns the standing rule that a person states in s.
func preferenceIn(s sentence) (string, bool) {
	said := s.words.without(fillers)
	rule, _, _ := said.cut(reasons)
	if s.pasted || !s.isPlain() || rule.has(doubts) || rule.has(passing) || strings.HasSuffix(s.text, ":") {
		return "", false
	}
	said, told := said.after("remember that|remember :|remember ,|keep in mind that|keep in mind :|remember to always")
	if told && s.words.has("remember to always") {
		said = " always" + said
	}
	told = told || s.heading.has(ruleHeadings) || rule.has("from now on|from here on|going forward|as a rule|as a general rule") && !rule.has("i'm")
	core := rule.without(fillers + "|" + standing + "|" + places + "|remember that|remember to|remember|make sure to|make sure you|" +
		"you should|you must|i want you to|i'd like you to|let's")
	if subject, rest, found := core.cut(",|always|never"); found && subject.starts("when|whenever|before|after|for|in") && len(subject.list()) <= 8 {
		if core = core[len(subject)-1:]; core.starts(",") {
			core = rest
		}
	}
	lasting := told || rule.has(standing) || rule.has(places) || rule.has("anymore|any more|by default|everywhere|every time")
	if len(contentOf(core)) == 0 || pointsBack(core) || !isRule(core, lasting, told) {
		return "", false
	}
	return s.tidy(said), true
}

// pointsBack knows a rule like "never do that again", which means nothing alone.
func pointsBack(core words) bool {
	rest := core.without("always|never|don't|dont|do not|ever|we|i|stop")
	rest, _ = rest.after(orders + "|like|doing|using")
	return rest.starts(vague) && (len(contentOf(rest)) < 2 || rest.starts("that|this|those|these")) || rest.has("like this|like that|this way|that way")
}

func isRule(core words, lasting, told bool) bool {
	if rest, ok := core.after("always|never ever|never|don't ever|do not ever|we always|we never|i always want you to"); ok {
		// How one piece of code is to behave belongs to the request at hand.
		behaviour := rest.starts("return|throw|show|let|validate|handle") && rest.has("a|an|the|nil|null|none|true|false") && !rest.has("me")
		return rest.starts(orders) && len(rest.list()) > 1 && !behaviour || lasting && !rest.starts("mind")
	}
	if core.starts("i don't want|i never want|i don't like") {
		return lasting || core.has("ever|never")
	}
	if core.has(complaints) && !told || core.starts(vague+"|i'll|i will|i'm going") {
		return false
	}
	if rest, ok := core.after("stop|quit"); ok {
		return rest.starts("using|adding|writing|putting|asking|committing|creating|apologizing|apologising|mocking") && len(contentOf(rest)) > 0
	}
	if core.starts("i prefer|we prefer|i generally prefer|i strongly prefer|prefer|my preference is|our convention is|the convention is|our policy is") {
		return !core.has("option|first|second|third|former|latter|version|one|yours|your|previous|original")
	}
	// Said of things in general, it is a rule; of "the function", a specification.
	if subject, _, ok := core.cut("must always|must never|should always|should never"); ok {
		return !subject.has(vague+"|the|a|an|they|users") && (lasting || subject.starts("we|all") || strings.HasSuffix(string(subject), "s "))
	}
	choice := stanceOf(core)
	namesTool := slices.ContainsFunc(slices.Concat(choice.wanted, choice.rejected), func(word string) bool { return rivalsOf(word) != "" })
	if namesTool = namesTool && (len(choice.wanted) <= 2 || len(choice.rejected) > 0); core.starts("i always use|we use|we only use|we don't use|we do not use|we no longer use|we switched|we've switched|we moved|we've moved|we migrated") {
		return lasting || namesTool || core.starts("we use|we only use") && len(choice.rejected) > 0 || core.starts("we don't use|we do not use")
	}
	if core.starts("use|only use|don't use|dont use|do not use|switch to") && namesTool {
		return lasting || len(choice.rejected) > 0 || !core.has("to|and")
	}
	// "In this repo, add a login page" is a request all the same.
	habit := core.starts("use|keep|prefer|avoid|put|ask|follow|name|prefix|stick|no") || core.starts("we|don't|dont|do not|only") && core.without("we|don't|dont|do not|only").starts(orders)
	return told && len(core.list()) > 2 || lasting && habit
}

const (
	choices phrases = "i decided|we decided|i've decided|we've decided|i have decided|we have decided|i chose|we chose|i've chosen|we've chosen|" +
		"i went with|we went with|i opted|we opted|i settled on|we settled on|i picked|we picked|we're going with|we'll go with|" +
		"i'm going with|we'll use|let's go with|we agreed|decision :|decided to"
	// chores are what an agent decides about its own next step.
	chores phrases = "read|re-read|look|check|run|rerun|re-run|start|begin|ask|wait|search|inspect|investigate|try|take|stop|verify|explore|grep|open|list|dig|double-check"
)

// decisionIn returns a choice that is stated with its reason, in s or in the
// sentence after it.
func decisionIn(s sentence, following []sentence) (string, bool) {
	said := s.words.without(fillers + "|in the end|finally")
	choice, reason, reasoned := said.cut(reasons)
	what, chosen := choice.after(choices)
	if !chosen && choice.has("instead of|rather than") {
		what, chosen = choice.after("i used|we used|i kept|we kept|i'll use|let's use")
	}
	what = what.without("to|not|first|on")
	chosen = chosen && !what.has("tool|step|sed|grep|subagent|sub-agent")
	if !chosen || !s.isPlain() || choice.has(doubts) || choice.has(passing) || what.starts(chores+"|"+vague+"|option|the first|the second|nothing") || len(contentOf(what)) == 0 {
		return "", false
	}
	if reasoned && len(reason.list()) > 1 && !reason.starts("you asked|you said|you told|you wanted") {
		return s.tidy(said), true
	}
	if len(following) > 0 && following[0].isPlain() && following[0].words.starts("the reason|reason :|that's because|this is because|because|this avoids|that avoids|that way") {
		return s.tidy(said) + " " + finish(following[0].text), true
	}
	return "", false
}

// todoIn returns work that s puts off until later.
func todoIn(s sentence) (string, bool) {
	said := s.words.without(fillers)
	task, deferred := said.after("todo :|to-do :|still to do :|left to do :|follow-up :|for later :|note for later :|remind me to|remind me later to|don't let me forget to")
	if rest, ok := said.after("we still need to|we'll need to|we need to|we should|we still have to"); ok {
		task, deferred = rest, said.has("still|later|eventually|at some point|next week|tomorrow|follow-up") && !said.has("now|first")
	}
	if !deferred && !s.heading.has(todoHeadings) || !s.isPlain() || task.has(doubts) || strings.HasPrefix(s.text, "[x]") || !isTask(task) {
		return "", false
	}
	return s.tidy(task), true
}

// isTask leaves out the steps of every job, which tell a later reader nothing.
func isTask(task words) bool {
	return len(contentOf(task)) >= 2 && !task.has("it|them") && !task.starts(chores+"|review|understand|analyze|analyse|examine|find|summarize|report|confirm|none|nothing")
}

// finishes reports whether s says that the task is done.
func finishes(s sentence, task words) bool {
	wanted, have := contentOf(task), contentOf(s.words)
	if len(wanted) > 2 && s.words.has("done|finished|completed|implemented") {
		wanted = wanted[1:] // its verb
	}
	return len(wanted) > 0 && within(wanted, have)
}

// reportsWork reports whether s tells of something that has been done.
func reportsWork(s sentence) bool {
	verb := s.words.without(fillers + "|done|i|i've|we|we've|have|just|now|already").first()
	return (strings.HasSuffix(verb, "ed") && verb != "need" || phrases("wrote|rewrote|made|built").holds(verb) || s.words.has("is done|are done|is finished")) &&
		s.isPlain() && !s.words.has(doubts+"|not|haven't|didn't|couldn't|can't|never|still|will|todo|yet|tried|started|skipped|postponed|deferred|"+
		"planned|failed|looked|noted|need|needs|except|partly|when|once|if")
}
