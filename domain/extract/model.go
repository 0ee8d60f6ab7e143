package extract

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/ports"
)

const (
	defaultDailyCalls = 20
	callTimeout       = 3 * time.Minute
	// mostAttempts keeps one conversation from using up every day's budget.
	mostAttempts = 4
)

// A Consultant asks the user's model for what the rules have missed.
type Consultant struct {
	store  ports.LocalStore
	keeper *memory.Keeper
	config ports.ModelConfig
	model  ports.Model
	clock  ports.Clock
}

// NewConsultant returns a Consultant, which does nothing unless config names a model.
func NewConsultant(store ports.LocalStore, keeper *memory.Keeper, config ports.Config, model ports.Model, clock ports.Clock) *Consultant {
	return &Consultant{store, keeper, config.Extraction.Model, model, clock}
}

// Work shows the model the conversations that have been idle for so long, newest
// first, until the day's budget is spent. It counts the memories that it added,
// and stops with [ErrModel] at the model's first failure.
func (c *Consultant) Work(ctx context.Context, idle time.Duration) (added int64, _ error) {
	for c.config.Provider != "" {
		excerpt, err := c.claim(ctx, idle)
		if err != nil || excerpt == nil {
			return added, err
		}
		findings, err := c.ask(ctx, excerpt)
		if err != nil {
			return added, c.fail(ctx, excerpt, err)
		}
		count, err := c.enter(ctx, excerpt, findings)
		if err != nil {
			return added, err
		}
		added += count
	}
	return added, nil
}

// claim pays for a call before it is made, and keeps other processes from the
// conversation for as long as the call may take.
func (c *Consultant) claim(ctx context.Context, idle time.Duration) (claimed *excerpt, err error) {
	now := c.clock.Now()
	day := now.UTC().Format(time.DateOnly)
	err = c.store.Update(ctx, func(tx ports.LocalTx) error {
		calls, err := tx.Extractions().ModelCalls(ctx, day)
		if err != nil || calls >= cmp.Or(c.config.DailyCalls, defaultDailyCalls) {
			return err
		}
		ids, err := tx.Extractions().Unmodelled(ctx, now.Add(-idle), now, 1)
		if err != nil || len(ids) == 0 {
			return err
		}
		conversation, job, err := load(ctx, tx, ids[0])
		if err != nil {
			return err
		}
		if claimed, err = excerptOf(ctx, tx, conversation, job.Modelled); err != nil || claimed.isEmpty() {
			return err
		}
		job.Model.RetryAt = now.Add(2 * callTimeout)
		if err := tx.ExtractionWriter().Put(ctx, job); err != nil {
			return err
		}
		return tx.ExtractionWriter().CountModelCall(ctx, day)
	})
	return claimed, err
}

func (c *Consultant) ask(ctx context.Context, e *excerpt) ([]finding, error) {
	if e.isEmpty() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := c.model(ctx, e.request())
	if err != nil {
		return nil, err
	}
	return e.findingsIn(answer)
}

func (c *Consultant) fail(ctx context.Context, e *excerpt, fault error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var noted string
	err := amend(ctx, c.store, e.conversation.ID, func(job *ports.Extraction) {
		job.Model = setBack(job.Model, fault, c.clock.Now())
		if noted = job.Model.Fault; job.Model.Attempts >= mostAttempts && errors.Is(fault, errAnswer) {
			job.Modelled, job.Model = e.through, ports.Setback{}
		}
	})
	return cmp.Or(err, error(ErrModel.Withf("the model failed: %s", noted)))
}

func (c *Consultant) enter(ctx context.Context, e *excerpt, findings []finding) (added int64, err error) {
	err = c.keeper.Derive(ctx, func(tx ports.LocalTx, deriver memory.Deriver) error {
		l := newLedger(tx, deriver, e.conversation, "model")
		for _, found := range findings {
			// Its events may have been forgotten during the call.
			left, err := l.events(ctx, found.origins)
			if err == nil && len(left) == len(found.origins) && !slices.ContainsFunc(e.known, found.restates) {
				err = l.keep(ctx, found)
			}
			if err != nil {
				return err
			}
		}
		job, err := jobOf(ctx, tx, e.conversation.ID)
		if err != nil {
			return err
		}
		added, job.Modelled, job.Model = l.added, max(job.Modelled, e.through), ports.Setback{}
		return tx.ExtractionWriter().Put(ctx, job)
	})
	return added, err
}

func (f finding) restates(known string) bool {
	return within(contentOf(wordsOf(f.text)), contentOf(wordsOf(known)))
}
