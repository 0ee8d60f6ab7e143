package extract_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/extract"
	"github.com/tarnmem/tarn/ports"
)

func afternoon() []ports.Event {
	retries, metrics := ports.TodoItem{Text: "Add retries to the uploader"}, ports.TodoItem{Text: "Export upload metrics"}
	return []ports.Event{
		user("hi"), agent("Hello! What shall we work on?"),
		user("uploads to S3 keep timing out in CI, can you take a look? also never mock the database in tests"),
		plan(retries, metrics, ports.TodoItem{Text: "Run the whole test suite"}),
		run("grep -r timeout config", 1, ""),
		run("cd /home/ann/shop && go test ./upload/ 2>&1 | tail -20", 0, "--- FAIL: TestPut (5.00s)\n    /home/ann/shop/upload/put_test.go:41: context deadline exceeded\nFAIL"),
		agent("I see. The problem is that the timeout is in nanoseconds."),
		edit("upload/put.go", "-\ttimeout := 30\n+\ttimeout := 30 * time.Second"), edit("config/NOTES.md", "+timeouts"),
		run("grep -r timeout config", 0, "timeouts"),
		run("go test ./upload/", 0, "ok  \tshop/upload\t0.2s"),
		edit("upload/retry.go", "+package upload"),
		run("go build ./...", 1, `upload/retry.go:4:2: "fmt" imported and not used`), edit("upload/retry.go", `-"fmt"`), run("go build ./...", 0, ""),
		plan(ports.TodoItem{Text: retries.Text, Done: true}, metrics),
		agent("Done! Uploads no longer time out, and failed ones are retried. I went with exponential backoff because S3 throttles bursts.\n\nWant me to add metrics?"),
		user("what does the backoff cap at?"), agent("At thirty seconds."),
	}
}

var afternoonMemories = []string{
	"preference: Never mock the database in tests.",
	"fix: `go test ./upload/` failed with \"upload/put_test.go:41: context deadline exceeded\", and passed after a change to upload/put.go " +
		"(`timeout := 30` became `timeout := 30 * time.Second`). The problem is that the timeout is in nanoseconds.",
	"decision: I went with exponential backoff because S3 throttles bursts.",
	"summary: Asked: Uploads to S3 keep timing out in CI, can you take a look? Changed: upload/put.go, config/NOTES.md, upload/retry.go. " +
		"Outcome: Uploads no longer time out, and failed ones are retried.",
	"todo: Export upload metrics.",
}

func TestAConversationGivesTheSameWholeOrInPieces(t *testing.T) {
	s := newScene(t)
	s.talk("whole", "a", afternoon()...)
	s.want("whole", afternoonMemories...)
	for _, event := range afternoon() {
		s.talk("pieces", "a", event)
	}
	s.want("pieces", afternoonMemories...)

	s.talk("whole", "b", agent("I haven't exported the upload metrics yet. I looked at how to export upload metrics."))
	s.want("whole", afternoonMemories...)
	s.talk("whole", "b", agent("I've exported the upload metrics to Prometheus."))
	s.want("whole", afternoonMemories[:4]...)
}

func TestExtractingAgainAddsNothing(t *testing.T) {
	s := newScene(t)
	s.talk("p", "a", append(afternoon(), user("Use npm."), user("Use pnpm."))...)
	s.update(func(ctx context.Context, tx ports.LocalTx) error {
		if err := tx.ExtractionWriter().Put(ctx, ports.Extraction{Conversation: conversationID("p", "a")}); err != nil {
			return err
		}
		return tx.EventWriter().SetExtracted(ctx, conversationID("p", "a"), 0)
	})
	if added := s.work(extract.Unhurried); added != 0 {
		t.Errorf("added %d", added)
	}
	s.want("p", append([]string{"preference: Use pnpm."}, afternoonMemories...)...)
}

func TestOnlyAChangeMakesAFix(t *testing.T) {
	s := newScene(t)
	failed, passed := run("npm test", 1, "Error: Cannot find module 'zod'"), run("npm test", 0, "")
	refused := edit("a.js", "+x")
	refused.Exit = 1
	s.talk("none", "flaky", failed, passed, edit("a.js", "+x"), passed)
	s.talk("none", "refused", failed, refused, passed)
	s.talk("none", "another", failed, edit("a.js", "+x"), run("npm run lint", 0, ""))
	s.talk("none", "masked", failed, edit("a.js", "+x"), run("npm test | tail", 0, "Tests: 1 failed, 3 passed"))
	s.talk("none", "interrupted", run("npm test", 130, ""), edit("a.js", "+x"), passed)
	s.want("none")
	s.talk("one", "a", failed, edit("wrong.js", "+x"), failed, run("npm install zod", 0, ""), passed)
	s.want("one", "fix: `npm test` failed with \"Error: Cannot find module 'zod'\", and passed after running `npm install zod`.")
}

func TestAForgottenMemoryTakesItsEventsAndStaysAway(t *testing.T) {
	s := newScene(t)
	s.talk("p", "a", user("Use pnpm. Rename the orders table to purchases."), agent("The table has its new name."))
	if _, err := s.keeper.Forget(t.Context(), []ports.MemoryID{s.active("p")[0].ID}); err != nil {
		t.Fatal(err)
	}
	if !s.erased(1) || s.erased(2) {
		t.Errorf("erased: the prompt %t, the reply %t", s.erased(1), s.erased(2))
	}
	s.talk("p", "b", user("Use pnpm."), user("Use npm."), user("Use pnpm."))
	s.want("p", "preference: Use npm.", "summary: Asked: Rename the orders table to purchases. Outcome: The table has its new name.")
}

func TestWorkIsBoundedAndShared(t *testing.T) {
	s := newScene(t)
	s.capture("p", "a", append(slices.Repeat([]ports.Event{run("ls", 0, "")}, 390), afternoon()...)...)
	if added := s.work(0); added != 0 {
		t.Errorf("one step added %d", added)
	}
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			if _, err := extract.NewExtractor(s.store, s.keeper, s.config, s).Work(t.Context(), extract.Unhurried); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
	s.want("p", afternoonMemories...)
}

func TestAFailingJobWaitsAndHoldsBackOnlyItsOwnRetention(t *testing.T) {
	s := newScene(t)
	s.config.Retention.EventPayloadDays = 30
	setState := func(state string) {
		s.update(func(ctx context.Context, tx ports.LocalTx) error {
			job, _ := tx.Extractions().Get(ctx, conversationID("p", "broken"))
			job.Conversation, job.State = conversationID("p", "broken"), []byte(state)
			return tx.ExtractionWriter().Put(ctx, job)
		})
	}
	problems := func() string {
		found, err := extract.Problems(t.Context(), s.store, s.config.Extraction)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Join(ports.Map(found, func(e *ports.Error) string { return string(e.Code) }), " ")
	}
	s.capture("p", "broken", user("Use pnpm."))
	s.capture("p", "sound", user("Use vitest."))
	setState("{")
	s.now = s.now.AddDate(0, 0, 31)
	s.talk("p", "recent", user("hello"))
	if s.erased(1) || !s.erased(2) || s.erased(3) || problems() != "extraction_failed" {
		t.Errorf("erased %t %t %t, problems %q", s.erased(1), s.erased(2), s.erased(3), problems())
	}
	setState("{}")
	s.work(extract.Unhurried)
	s.want("p", "preference: Use vitest.")
	s.now = s.now.Add(time.Hour)
	s.work(extract.Unhurried)
	s.want("p", "preference: Use vitest.", "preference: Use pnpm.")
	if !s.erased(1) || problems() != "" {
		t.Errorf("erased %t, problems %q", s.erased(1), problems())
	}
}
