package extract

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

const listedFiles, countedFiles = 6, 200

// A touch is a conversation's first change to one file.
type touch struct {
	File  digest         `json:"file"`
	Event ports.EventSeq `json:"event"`
}

func (p *pass) edited(event ports.Event) {
	for _, file := range event.Files {
		key := digestOf(file)
		if inTree(file) && len(p.Edited) < countedFiles && !slices.ContainsFunc(p.Edited, func(e touch) bool { return e.File == key }) {
			p.Edited = append(p.Edited, touch{key, event.Seq})
		}
	}
	p.Working = p.Working || slices.ContainsFunc(event.Files, inTree)
	if slices.ContainsFunc(event.Files, isCode) {
		p.changed(event)
	}
}

// gist returns a message's first sentences, without those that are memories of
// their own: forgetting one of those must leave no copy here.
func gist(sentences []sentence, least int) string {
	const enough, longest = 60, 240
	var kept []string
	content := 0
	for i, s := range sentences {
		_, isPreference := preferenceIn(s)
		_, isDecision := decisionIn(s, sentences[i+1:])
		_, isTodo := todoIn(s)
		rest := s.words.without(fillers + "|hi|hello|sure ,|perfect ,|done ,|done :")
		if isDecision || s.pasted && len(kept) > 0 || len(strings.Join(kept, " ")) >= enough {
			break
		}
		if !isPreference && !isTodo && len(rest.list()) > 1 && !rest.starts("let me|i'll|i will|now let me|want me to|would you like|shall i") {
			kept, content = append(kept, s.tidy(rest)), content+len(contentOf(rest))
		}
	}
	if content < least {
		return ""
	}
	return clip(strings.Join(kept, " "), longest)
}

func goalIn(sentences []sentence) string { return gist(sentences, 3) }

// summarise replaces the conversation's summary, unless someone has put that away.
func (p *pass) summarise(ctx context.Context) error {
	if p.Goal == 0 || p.Outcome == 0 {
		return nil
	}
	found := finding{kind: ports.Summary}
	if p.Summary != (ports.MemoryID{}) {
		earlier, err := p.tx.Memories().ByID(ctx, []ports.MemoryID{p.Summary})
		if err != nil || len(earlier) == 0 || earlier[0].State != ports.Active {
			return err
		}
		found.supersedes = []ports.MemoryID{p.Summary}
	}
	listed := p.Edited[:min(len(p.Edited), listedFiles)]
	events, err := p.events(ctx, append(ports.Map(listed, func(e touch) ports.EventSeq { return e.Event }), p.Goal, p.Outcome))
	if err != nil {
		return err
	}
	goal, outcome := "", ""
	for _, event := range events {
		switch event.Seq {
		case p.Goal:
			goal = goalIn(sentencesOf(event.Text))
		case p.Outcome:
			outcome = gist(sentencesOf(event.Text), 2)
		default:
			found.files = appendNew(found.files, slices.DeleteFunc(slices.Clone(event.Files), func(file string) bool { return !inTree(file) })...)
		}
		found.at, found.origins = event, append(found.origins, event.Seq)
	}
	if goal == "" || outcome == "" && len(found.files) == 0 {
		return nil
	}
	found.text = "Asked: " + goal
	if found.files = found.files[:min(len(found.files), listedFiles)]; len(found.files) > 0 {
		found.text += " Changed: " + strings.Join(found.files, ", ")
		if more := len(p.Edited) - len(found.files); more > 0 {
			found.text += fmt.Sprintf(" and %d more", more)
		}
		found.text += "."
	}
	if outcome != "" {
		found.text += " Outcome: " + outcome
	}
	p.Summary, err = p.save(ctx, found)
	return err
}
