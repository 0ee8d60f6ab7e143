// Package extract turns captured events into memories, and erases old events.
//
// A conversation with events past its Extracted is a job. Each step of a job is
// one transaction, so any number of processes may work at once, and one that
// dies loses only its step.
package extract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/tarnmem/tarn/domain/memory"
	"github.com/tarnmem/tarn/domain/redact"
	"github.com/tarnmem/tarn/ports"
)

const (
	stepEvents = 200
	jobsAtOnce = 100
	// Unhurried is the budget of a caller who waits for all that is pending.
	Unhurried time.Duration = 1<<63 - 1
)

// The faults that [Extractor.Problems] reports.
var (
	ErrRules = ports.NewError(ports.Internal, "extraction_failed", "", "it is tried again later; please report this")
	ErrModel = ports.NewError(ports.Unavailable, "model_failed", "",
		"the memories found without it stand, and it is tried again later; check extraction.model in config.json")
)

// An Extractor works on the instance's extraction jobs.
type Extractor struct {
	store     ports.LocalStore
	keeper    *memory.Keeper
	retention ports.RetentionConfig
	clock     ports.Clock
}

// NewExtractor returns an Extractor of store.
func NewExtractor(store ports.LocalStore, keeper *memory.Keeper, config ports.Config, clock ports.Clock) *Extractor {
	return &Extractor{store, keeper, config.Retention, clock}
}

// Work does pending extraction, and then retention, and counts the memories that
// it added. It starts no further step once budget has passed, and calls no model.
func (x *Extractor) Work(ctx context.Context, budget time.Duration) (int64, error) {
	started := x.clock.Now()
	inTime := func() bool { return x.clock.Now().Sub(started) < budget }
	added, err := x.extract(ctx, inTime)
	if err != nil {
		return added, err
	}
	return added, x.expire(ctx, inTime)
}

func (x *Extractor) extract(ctx context.Context, inTime func() bool) (added int64, _ error) {
	for after := ports.EventSeq(0); ; {
		due, last, err := x.due(ctx, after)
		if err != nil || last == 0 {
			return added, err
		}
		for _, id := range due {
			for more := true; more; {
				var count int64
				if count, more, err = x.step(ctx, id); err != nil {
					more, err = false, x.postpone(ctx, id, err)
				} else {
					added += count
				}
				if err != nil || !inTime() {
					return added, err
				}
			}
		}
		after = last
	}
}

// due lists some jobs past after that are not waiting for a retry, and says how
// far it looked.
func (x *Extractor) due(ctx context.Context, after ports.EventSeq) (due []ports.ConversationID, last ports.EventSeq, err error) {
	err = x.store.View(ctx, func(view ports.LocalView) error {
		pending, err := view.Conversations().Unextracted(ctx, after, jobsAtOnce)
		for _, conversation := range pending {
			job, err := jobOf(ctx, view, conversation.ID)
			if err != nil {
				return err
			}
			if last = conversation.LastEvent; !job.Rules.RetryAt.After(x.clock.Now()) {
				due = append(due, conversation.ID)
			}
		}
		return err
	})
	return due, last, err
}

func jobOf(ctx context.Context, view ports.LocalView, id ports.ConversationID) (ports.Extraction, error) {
	job, err := view.Extractions().Get(ctx, id)
	if errors.Is(err, ports.ErrNoRow) {
		return ports.Extraction{Conversation: id}, nil
	}
	return job, err
}

func load(ctx context.Context, view ports.LocalView, id ports.ConversationID) (ports.Conversation, ports.Extraction, error) {
	conversations, err := view.Conversations().ByID(ctx, []ports.ConversationID{id})
	if err != nil {
		return ports.Conversation{}, ports.Extraction{}, err
	}
	job, err := jobOf(ctx, view, id)
	return conversations[0], job, err
}

// step applies the rules to a conversation's next events.
func (x *Extractor) step(ctx context.Context, id ports.ConversationID) (added int64, more bool, err error) {
	err = x.keeper.Derive(ctx, func(tx ports.LocalTx, deriver memory.Deriver) (err error) {
		defer func() { // one strange conversation must not stop the others
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v", cause)
			}
		}()
		conversation, job, err := load(ctx, tx, id)
		if err != nil || conversation.Extracted >= conversation.LastEvent {
			return err
		}
		events, err := tx.Events().Of(ctx, id, conversation.Extracted, stepEvents)
		if err != nil {
			return err
		}
		p := &pass{ledger: newLedger(tx, deriver, conversation, memory.ExtractionSource)}
		if len(job.State) > 0 {
			if err := json.Unmarshal(job.State, &p.progress); err != nil {
				return err
			}
		}
		through := events[len(events)-1].Seq
		more = through < conversation.LastEvent
		if err := p.run(ctx, events, more); err != nil {
			return err
		}
		added, job.Rules = p.added, ports.Setback{}
		job.State, _ = json.Marshal(p.progress) // numbers cannot fail
		if err := tx.ExtractionWriter().Put(ctx, job); err != nil {
			return err
		}
		return tx.EventWriter().SetExtracted(ctx, id, through)
	})
	return added, more, err
}

// postpone sets a job aside if the fault is its own, and else returns the fault.
func (x *Extractor) postpone(ctx context.Context, id ports.ConversationID, fault error) error {
	if ctx.Err() != nil || ports.Classify(fault).Kind != ports.Internal && !errors.Is(fault, memory.ErrInvalid) {
		return fault
	}
	return amend(ctx, x.store, id, func(job *ports.Extraction) { job.Rules = setBack(job.Rules, fault, x.clock.Now()) })
}

func amend(ctx context.Context, store ports.LocalStore, id ports.ConversationID, change func(*ports.Extraction)) error {
	return store.Update(ctx, func(tx ports.LocalTx) error {
		job, err := jobOf(ctx, tx, id)
		if err != nil {
			return err
		}
		change(&job)
		return tx.ExtractionWriter().Put(ctx, job)
	})
}

// setBack waits five minutes after a first failure, and up to a day after many.
func setBack(before ports.Setback, fault error, now time.Time) ports.Setback {
	wait := min(5*time.Minute<<min(before.Attempts, 10), 24*time.Hour)
	return ports.Setback{Attempts: before.Attempts + 1, RetryAt: now.Add(wait), Fault: clip(redact.Text(fault.Error()), 300)}
}

// Problems returns at most one fault of the rules, and one of the model if that
// is in use.
func Problems(ctx context.Context, store ports.LocalStore, config ports.ExtractionConfig) (problems []*ports.Error, err error) {
	var rules, model string
	err = store.View(ctx, func(view ports.LocalView) error {
		troubled, err := view.Extractions().Troubled(ctx, jobsAtOnce)
		for _, job := range troubled {
			rules, model = max(rules, job.Rules.Fault), max(model, job.Model.Fault)
		}
		return err
	})
	if rules != "" {
		problems = append(problems, ErrRules.Withf("a conversation could not be extracted: %s", rules))
	}
	if model != "" && config.Model.Provider != "" {
		problems = append(problems, ErrModel.Withf("the model failed: %s", model))
	}
	return problems, err
}
