package main

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A note is a line for tarn import.
type note struct {
	Text         string    `json:"text"`
	Kind         string    `json:"kind,omitempty"`
	Ref          string    `json:"ref"`
	By           string    `json:"by,omitempty"`
	Conversation string    `json:"conversation"`
	Time         time.Time `json:"time"`
}

// A question has the refs of the notes that answer it.
type question struct {
	Question string   `json:"question"`
	Evidence []string `json:"evidence"`
}

// goNotes returns paragraphs from the comments in Go's own source: programmers'
// prose, with its names, paths and codes. A file's are one conversation. Where
// they run out, halves of distant ones are joined.
func (h *harness) goNotes(ctx context.Context, count int) (notes []note, err error) {
	root, err := h.goCommand(ctx, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	kinds := []string{"fact", "fix", "decision", "fix", "fact", "summary", "todo", "decision", "fact", "preference"}
	start, source, seen := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC), os.DirFS(filepath.Join(root, "src")), map[string]bool{}
	add := func(text, conversation string) {
		if n := len(notes); !seen[text] && n < count && len(topicsOf(text)) >= 4 {
			seen[text] = true
			notes = append(notes, note{Text: text, Kind: kinds[n%len(kinds)], Ref: "#" + strconv.Itoa(n), Conversation: conversation, Time: start.Add(time.Duration(n) * 10 * time.Minute)})
		}
	}
	err = fs.WalkDir(source, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || len(notes) >= count {
			return err
		}
		code, _ := fs.ReadFile(source, path) // some folders are named like files
		for _, text := range paragraphsOf(string(code)) {
			add(text, path)
		}
		return nil
	})
	random := rand.New(rand.NewPCG(3, 4))
	for _, first := range notes {
		head, tail := strings.Fields(first.Text), strings.Fields(notes[random.IntN(len(notes))].Text)
		add(strings.Join(slices.Concat(head[:len(head)/2], tail[len(tail)/2:]), " "), first.Conversation+" again")
	}
	if err == nil && len(notes) < count {
		err = fmt.Errorf("%s has only %d of the %d paragraphs needed", root, len(notes), count)
	}
	return notes, err
}

func paragraphsOf(code string) (paragraphs []string) {
	var words []string
	for line := range strings.Lines(code) {
		if comment, ok := strings.CutPrefix(strings.TrimSpace(line), "// "); ok {
			words = append(words, strings.Fields(comment)...)
			continue
		}
		if len(words) >= 8 && len(words) <= 200 {
			paragraphs = append(paragraphs, strings.ToValidUTF8(strings.Join(words, " "), ""))
		}
		words = words[:0]
	}
	return paragraphs
}

var longWord = regexp.MustCompile(`[A-Za-z]{5,}`)

func topicsOf(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(longWord.FindAllString(text, -1))))
}

var questionForms = []string{
	"Why does the %s %s fail when we change the %s of a %s in the %s?",
	"How do we handle a %s %s if the %s has no %s or %s?",
	"What did we decide about the %s and the %s for %s %s in %s?",
	"Where is the %s that checks the %s of each %s before the %s %s?",
}

// ask makes questions as someone would who half remembers a note: three of its
// words and two of another's, in any order. Each comes with two keywords.
func ask(notes []note, count int) (questions []question, keywords []string) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(n note, count int) []string {
		words := topicsOf(n.Text)
		random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
		return words[:count]
	}
	for i := range count {
		answer := notes[random.IntN(len(notes))]
		words := slices.Concat(pick(answer, 3), pick(notes[random.IntN(len(notes))], 2))
		keywords = append(keywords, words[0]+" "+words[1])
		text := questionForms[i%len(questionForms)]
		for _, at := range random.Perm(len(words)) {
			text = strings.Replace(text, "%s", words[at], 1)
		}
		questions = append(questions, question{text, []string{answer.Ref}})
	}
	return questions, keywords
}
