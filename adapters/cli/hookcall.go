package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/capture"
	"github.com/tarnmem/tarn/domain/extract"
	"github.com/tarnmem/tarn/domain/lineage"
)

// How long a hook works on a backlog of each kind.
const (
	captureBudget = 200 * time.Millisecond
	extractBudget = 100 * time.Millisecond
)

// hookPayload is what both clients send.
type hookPayload struct {
	Event           string `json:"hook_event_name"`
	Session         string `json:"session_id"`
	Folder          string `json:"cwd"`
	Transcript      string `json:"transcript_path"`
	AgentTranscript string `json:"agent_transcript_path"`
	Source          string `json:"source"`
	Prompt          string `json:"prompt"`
}

// A hookCall is one hook's work.
type hookCall struct {
	hookPayload
	transcripts []string
	backlog     capture.Backlog
}

func (c hookCall) run(
	ctx context.Context, terminal *Terminal, capturer *capture.Capturer, extractor *extract.Extractor, briefer *briefing.Briefer, locate capture.Locator,
	tracker *lineage.Tracker, auto AutoSync, scrub AutoScrub,
) error {
	// Every hook learns once, so what should follow new memories belongs at the end of this.
	learn := func(learning context.Context) error {
		_, err := capturer.CatchUp(learning, c.transcripts, c.backlog, captureBudget)
		_, unextracted := extractor.Work(learning, extractBudget)
		return cmp.Or(err, unextracted, auto.Start(ctx), scrub.Start(ctx))
	}
	audience := func() (briefing.Audience, error) {
		folder, _ := filepath.Abs(c.Folder) // the current one, if the client names none
		workspace, _ := locate(ctx, folder, "")
		to := briefing.Audience{Session: c.Session, Workspace: workspace}
		if _, err := os.Stat(folder); errors.Is(err, os.ErrNotExist) {
			return to, nil // the name of a folder that is gone is a guess, not a change
		}
		briefly, cancel := context.WithTimeout(ctx, hookLimit/4)
		defer cancel()
		return to, tracker.Follow(briefly, workspace)
	}
	switch c.Event {
	case "SessionStart":
		// A locked database can still be read, so half the time is the briefing's.
		first, cancel := context.WithTimeout(ctx, hookLimit/2)
		defer cancel()
		fault := learn(first)
		to, unfollowed := audience()
		text, err := briefer.Briefing(ctx, to, c.Source == "resume")
		return errors.Join(cmp.Or(err, unfollowed), c.inject(terminal, text), fault)
	case "UserPromptSubmit":
		to, unfollowed := audience()
		text, err := briefer.Matches(ctx, to, c.Prompt)
		return errors.Join(cmp.Or(err, unfollowed), c.inject(terminal, text), learn(ctx))
	}
	return learn(ctx)
}

func (c hookCall) inject(terminal *Terminal, text string) error {
	if text == "" {
		return nil
	}
	encoder := json.NewEncoder(terminal.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(map[string]map[string]string{"hookSpecificOutput": {"hookEventName": c.Event, "additionalContext": text}})
}
