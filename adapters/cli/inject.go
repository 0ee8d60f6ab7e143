package cli

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/tarnmem/tarn/domain/briefing"
	"github.com/tarnmem/tarn/domain/capture"
)

// inject prints what the client should add to the agent's context, if anything.
func (c hookCall) inject(ctx context.Context, terminal *Terminal, briefer *briefing.Briefer, locate capture.Locator) error {
	if c.Event != "SessionStart" && c.Event != "UserPromptSubmit" {
		return nil
	}
	folder, err := filepath.Abs(c.Folder)
	if err != nil {
		return err
	}
	to := briefing.Audience{Session: c.Session}
	to.Workspace, _ = locate(ctx, folder, "")
	var text string
	if c.Event == "SessionStart" {
		text, err = briefer.Briefing(ctx, to, c.Source == "resume")
	} else {
		text, err = briefer.Matches(ctx, to, c.Prompt)
	}
	if text == "" {
		return err
	}
	encoder := json.NewEncoder(terminal.Stdout)
	encoder.SetEscapeHTML(false)
	return errors.Join(err, encoder.Encode(map[string]map[string]string{"hookSpecificOutput": {"hookEventName": c.Event, "additionalContext": text}}))
}
