package capture

import (
	"context"
	"encoding/json"

	"github.com/tarnmem/tarn/domain/lineage"
	"github.com/tarnmem/tarn/ports"
)

// commit stores the events so far together with the offset after them. Two
// processes may read one transcript at once: identities keep the events single,
// and whichever offset is stored last is a sound place to go on from.
func (r *reading) commit(ctx context.Context, tally *Tally) (err error) {
	if r.source.State, err = json.Marshal(r.state); err != nil {
		return err
	}
	var fresh []ports.Event
	var conflicts int64
	err = r.store.Update(ctx, func(tx ports.LocalTx) (err error) {
		if fresh, conflicts, err = sift(ctx, tx.Events(), r.events); err != nil {
			return err
		}
		if err := r.add(ctx, tx, fresh); err != nil {
			return err
		}
		r.source.Conflicts += conflicts
		return tx.EventWriter().PutSource(ctx, r.source)
	})
	if err == nil {
		tally.Events += int64(len(fresh))
		tally.Conflicts += conflicts
		r.events = nil
		clear(r.conversations)
	}
	return err
}

// sift returns the events that are new, and counts those that differ from their
// earlier selves. The earlier ones stand.
func sift(ctx context.Context, stored ports.EventReader, events []ports.Event) (fresh []ports.Event, conflicts int64, _ error) {
	stamps, err := stored.Stamps(ctx, ports.Map(events, func(event ports.Event) ports.EventID { return event.ID }))
	digests := make(map[ports.EventID]int64, len(events))
	for _, stamp := range stamps {
		digests[stamp.ID] = stamp.Digest
	}
	for _, event := range events {
		if digest, known := digests[event.ID]; !known {
			digests[event.ID] = event.Digest
			fresh = append(fresh, event)
		} else if digest != event.Digest {
			conflicts++
		}
	}
	return fresh, conflicts, err
}

func (r *reading) add(ctx context.Context, tx ports.LocalTx, events []ports.Event) error {
	last, err := tx.Events().LastSeq(ctx)
	if err != nil {
		return err
	}
	grown := map[ports.ConversationID]ports.Conversation{}
	for i := range events {
		event := &events[i]
		event.Seq = last + ports.EventSeq(i) + 1
		conversation, seen := grown[event.Conversation]
		if !seen {
			conversation = r.conversations[event.Conversation]
		}
		if !seen || event.Time.Before(conversation.Started) {
			conversation.Started = event.Time
		}
		if event.Time.After(conversation.Updated) {
			conversation.Updated = event.Time
		}
		conversation.LastEvent = event.Seq
		grown[event.Conversation] = conversation
	}
	for _, conversation := range grown {
		if err := tx.EventWriter().PutConversation(ctx, conversation); err != nil {
			return err
		}
		if err := lineage.Note(ctx, tx, ports.Workspace{Project: conversation.Project, Root: conversation.Root}); err != nil {
			return err
		}
	}
	return tx.EventWriter().Add(ctx, events)
}
