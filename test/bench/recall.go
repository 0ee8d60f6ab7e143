package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	largeStore = 100_000
	smallStore = 1000
	// A search that is quicker than this counts as this.
	instantMillis = 2
)

var (
	cpuTime  = measure{"cpu_ms", 2, median}
	recall10 = measure{"recall_at_10", 3, median}
)

type recallSuite struct {
	Locomo string `type:"existingdir" help:"Also measure Recall@10 on this folder's N.memories.jsonl and N.questions.jsonl."`
}

func (s recallSuite) Run(ctx context.Context, h *harness) error {
	progress("storing %d memories", largeStore)
	notes, err := h.goNotes(ctx, largeStore)
	if err != nil {
		return err
	}
	large, err := h.newDeveloper(ctx, notes)
	if err != nil {
		return err
	}
	small, err := h.newDeveloper(ctx, notes[:smallStore])
	if err != nil {
		return err
	}
	questions, keywords := ask(notes, max(scaled(h, 300, 100), h.rounds()*samplesEach))
	if err := h.raceSearches(ctx, large, notes, questions, keywords); err != nil {
		return err
	}
	progress("searching with the candidate budget and without")
	if err := h.weighBudget(ctx, large, "question", questions); err != nil {
		return err
	}
	if err := h.raceProcesses(ctx, large, small, questions); err != nil || s.Locomo == "" {
		return err
	}
	return s.measureLocomo(ctx, h, large)
}

// samplesEach is how often a round measures each entrant.
const samplesEach = 20

// An entrant does its nth piece of work, and returns its process if it is one.
type entrant struct {
	row string
	run func(n int) (*exec.Cmd, error)
}

func (h *harness) race(entrants ...entrant) error {
	for round := range h.rounds() {
		progress("round %d of %d", round+1, h.rounds())
		wall, cpu := map[string][]float64{}, map[string][]float64{}
		for n := round * samplesEach; n < (round+1)*samplesEach; n++ {
			for _, c := range inTurn(n, entrants) {
				start := time.Now()
				process, err := c.run(n)
				if err != nil {
					return fmt.Errorf("%s: %w", c.row, err)
				}
				if wall[c.row] = append(wall[c.row], 1000*time.Since(start).Seconds()); process != nil {
					cpu[c.row] = append(cpu[c.row], 1000*(process.ProcessState.UserTime()+process.ProcessState.SystemTime()).Seconds())
				}
			}
		}
		for _, c := range entrants {
			if h.report.observe(c.row, latencyP50, median(wall[c.row])); cpu[c.row] != nil {
				h.report.observe(c.row, cpuTime, median(cpu[c.row]))
			}
		}
	}
	return nil
}

func (h *harness) raceSearches(ctx context.Context, large developer, notes []note, questions []question, keywords []string) error {
	tarn, err := h.serveMCP(ctx, large)
	if err != nil {
		return err
	}
	fts5, err := h.plainFTS5(ctx, notes)
	if err != nil {
		return err
	}
	warmUp := questions[len(questions)-1].Question
	_, err = fts5(ctx, warmUp)
	if err := errors.Join(err, tarn(ctx, warmUp)); err != nil {
		return err
	}
	found := 0.0
	err = h.race(
		entrant{"question_tarn", func(n int) (*exec.Cmd, error) { return nil, tarn(ctx, questions[n].Question) }},
		entrant{"question_fts5", func(n int) (*exec.Cmd, error) {
			refs, err := fts5(ctx, questions[n].Question)
			if slices.Contains(refs, questions[n].Evidence[0]) {
				found++
			}
			return nil, err
		}},
		entrant{"keywords_tarn", func(n int) (*exec.Cmd, error) { return nil, tarn(ctx, keywords[n]) }},
		entrant{"keywords_fts5", func(n int) (*exec.Cmd, error) {
			_, err := fts5(ctx, keywords[n])
			return nil, err
		}},
	)
	if err != nil {
		return err
	}
	h.report.observe("question_fts5", recall10, found/float64(h.rounds()*samplesEach))
	felt := func(row string) float64 { return max(instantMillis, median(h.report.rounds[row][latencyP50.name])) }
	h.report.conclude("question_vs_fts5", h.report.quotient(latencyP50, "question_fts5", "question_tarn"), atLeast(10))
	h.report.conclude("keywords_vs_fts5", felt("keywords_fts5")/felt("keywords_tarn"), atLeast(1))
	return nil
}

func (h *harness) weighBudget(ctx context.Context, dev developer, name string, questions []question) error {
	within, err := dev.recalled(ctx, questions)
	if err != nil {
		return err
	}
	without, err := dev.recalled(ctx, questions, "--exhaustive")
	count := float64(len(questions))
	h.report.observe(name+"_tarn", recall10, within/count)
	h.report.observe(name+"_exhaustive", recall10, without/count)
	h.report.conclude(name+"_recall_lost", (without-within)/count, atMost(0.02))
	return err
}

// raceProcesses times whole commands, as an agent waits for them.
func (h *harness) raceProcesses(ctx context.Context, large, small developer, questions []question) error {
	transcript, err := os.Create(filepath.Join(large.dir, "session.jsonl"))
	if err != nil {
		return err
	}
	defer transcript.Close()
	printed := map[string][]string{}
	process := func(row string, command func(n int) *exec.Cmd) entrant {
		return entrant{row, func(n int) (*exec.Cmd, error) {
			running := command(n)
			text, err := output(running)
			if text != "" {
				printed[row] = append(printed[row], text)
			}
			return running, err
		}}
	}
	hook := func(event, prompt string, n int) *exec.Cmd {
		payload := map[string]string{"hook_event_name": event, "session_id": fmt.Sprint(event, n), "cwd": large.dir, "transcript_path": transcript.Name(), "prompt": prompt}
		return large.command(ctx, jsonLines(payload), "hook", "claude-code")
	}
	save := func(dev developer) func(int) *exec.Cmd {
		return func(n int) *exec.Cmd {
			return dev.command(ctx, nil, "remember", "--json", questions[n].Question+" Nobody knows.")
		}
	}
	if err := h.race(
		process("version", func(int) *exec.Cmd { return large.command(ctx, nil, "version") }),
		process("prompt_hook", func(n int) *exec.Cmd { return hook("UserPromptSubmit", questions[len(questions)-1-n].Question, n) }),
		process("capture_hook", func(n int) *exec.Cmd {
			_, _ = transcript.Write(turn("s", n, large.dir, "Benchmarked: "+questions[n].Question, time.Now())) // what is missing shows below
			return hook("Stop", "", n)
		}),
		process("briefing_hook", func(n int) *exec.Cmd { return hook("SessionStart", "", n) }),
		process("save_large", save(large)), process("save_small", save(small)),
	); err != nil {
		return err
	}
	h.report.conclude("capture_hook_vs_version", h.report.quotient(latencyP50, "capture_hook", "version"), atMost(3))
	h.report.conclude("prompt_hook_vs_version", h.report.quotient(latencyP50, "prompt_hook", "version"), atMost(5))
	h.report.conclude("briefing_hook_vs_version", h.report.quotient(latencyP50, "briefing_hook", "version"), target{})
	h.report.conclude("save_large_vs_small", h.report.quotient(latencyP50, "save_large", "save_small"), atMost(1.5))

	var prompts struct{ Results []struct{} }
	err = large.ask(ctx, &prompts, nil, "recall", "search", "--prompts", "--limit=1000", "benchmarked")
	if want := h.rounds() * samplesEach; err == nil && (len(prompts.Results) != want || len(printed["briefing_hook"]) != want || len(printed["prompt_hook"]) == 0) {
		err = fmt.Errorf("of %d hooks each, %d captured, %d briefed and %d matched", want, len(prompts.Results), len(printed["briefing_hook"]), len(printed["prompt_hook"]))
	}
	return errors.Join(err, large.holds(ctx, printed["save_large"]), small.holds(ctx, printed["save_small"]))
}

// holds fails unless the developer has each memory that remember acknowledged.
func (dev developer) holds(ctx context.Context, answers []string) error {
	args := []string{"recall", "get"}
	for _, answer := range answers {
		var saved struct{ ID string }
		if err := json.Unmarshal([]byte(answer), &saved); err != nil {
			return err
		}
		args = append(args, saved.ID)
	}
	return dev.ask(ctx, new(struct{}), nil, args...)
}

// measureLocomo gives each conversation a store of its own, and then hides all
// of them in the large one.
func (s recallSuite) measureLocomo(ctx context.Context, h *harness, large developer) error {
	files, err := filepath.Glob(filepath.Join(s.Locomo, "*.memories.jsonl"))
	if err != nil || len(files) == 0 {
		return errors.Join(fmt.Errorf("%s has no N.memories.jsonl", s.Locomo), err)
	}
	var all []question
	found := 0.0
	for i, file := range files {
		progress("asking about %s", file)
		notes, err := readLines[note](file)
		questions, failure := readLines[question](strings.TrimSuffix(file, "memories.jsonl") + "questions.jsonl")
		if err := errors.Join(err, failure); err != nil {
			return err
		}
		own := func(label string) string { return label + strings.Repeat("'", i) }
		for n := range notes {
			notes[n].Ref, notes[n].Conversation = own(notes[n].Ref), own(notes[n].Conversation)
		}
		for _, q := range questions {
			for n := range q.Evidence {
				q.Evidence[n] = own(q.Evidence[n])
			}
		}
		alone, err := h.newDeveloper(ctx, notes)
		if err != nil {
			return err
		}
		recalled, err := alone.recalled(ctx, questions)
		if err := errors.Join(err, large.store(ctx, notes)); err != nil {
			return err
		}
		all, found = append(all, questions...), found+recalled
	}
	h.report.observe("locomo", recall10, found/float64(len(all)))
	h.report.conclude("locomo_recall_at_10", found/float64(len(all)), atLeast(0.75))
	var sample []question
	for some := range slices.Chunk(all, scaled(h, 3, 8)) {
		sample = append(sample, some[0])
	}
	return h.weighBudget(ctx, large, "locomo_in_large", sample)
}
