package job

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// A dead relay stays in the cluster's status for this long.
const forgetDeadAfter = 24 * time.Hour

// survey is what one look at the cluster found to do.
type survey struct {
	changed   []ports.Node
	forgotten []ports.NodeName
	taken     []ports.Job
	leading   bool
	events    []slog.Record
}

func (s *survey) event(message string, attributes ...slog.Attr) {
	record := slog.Record{Level: slog.LevelInfo, Message: message}
	record.AddAttrs(attributes...)
	s.events = append(s.events, record)
}

// watch marks the dead, fills the leader's seat, and returns the jobs that this
// node has taken. It takes the control lock only when there is something to do,
// and then looks again, so that it never overwrites what happened meanwhile.
func (w *Worker) watch(ctx context.Context, node *Node) ([]ports.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	var found survey
	look := func(tx ports.ControlTx) (err error) {
		found, err = w.survey(ctx, tx, node)
		return err
	}
	err := w.Control.View(ctx, look)
	if err == nil && len(found.changed)+len(found.forgotten)+len(found.taken) > 0 {
		err = w.Control.Update(ctx, func(tx ports.ControlTx) error {
			if err := look(tx); err != nil {
				return err
			}
			return found.store(ctx, tx)
		})
	}
	if w.leading.Store(err == nil && found.leading); err != nil {
		return nil, err
	}
	for _, event := range found.events {
		event.Time = w.Clock.Now()
		if w.Log.Enabled(ctx, event.Level) {
			_ = w.Log.Handler().Handle(ctx, event)
		}
	}
	return found.taken, nil
}

func (s *survey) store(ctx context.Context, tx ports.ControlTx) error {
	for _, node := range s.changed {
		if err := tx.Nodes.Put(ctx, node); err != nil {
			return err
		}
	}
	for _, name := range s.forgotten {
		if err := tx.Nodes.Delete(ctx, name); err != nil {
			return err
		}
	}
	for _, job := range s.taken {
		if err := tx.Jobs.Put(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worker) survey(ctx context.Context, tx ports.ControlTx, self *Node) (s survey, err error) {
	living, err := w.surveyNodes(ctx, tx, &s)
	if err != nil {
		return s, err
	}
	own, ok := living[w.Name]
	if !ok {
		self.stop(ErrLeaseLost)
		return s, ErrLeaseLost
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(living)), func(n ports.Node) bool { return n.Leader }) {
		own.Leader = true
		s.changed = append(s.changed, own)
		s.event("leader changed", slog.Any("leader", w.Name))
	}
	s.leading = own.Leader

	due, err := tx.Jobs.Due(ctx, w.Clock.Now())
	w.mu.Lock()
	defer w.mu.Unlock()
	busy := map[ports.JobKind]int{}
	for id := range w.running {
		busy[id.Kind()]++
	}
	for _, job := range due {
		_, ownerLives := living[job.Node]
		others := job.Node != "" && job.Node != w.Name
		// A kind that only a later version knows has no slots here.
		if others && (ownerLives || job.Pinned) || w.running[job.ID] || busy[job.ID.Kind()] >= w.Handlers[job.ID.Kind()].Parallel {
			continue
		}
		if others {
			s.event("job adopted", slog.Any("job", job.ID), slog.Any("from", job.Node))
		}
		busy[job.ID.Kind()]++
		s.taken = append(s.taken, self.take(job))
	}
	return s, err
}

// surveyNodes returns the nodes that count as alive. Only a missing lease makes
// one dead, and after the database's restart or failover, which drops them all,
// only once the node has had time to return.
func (w *Worker) surveyNodes(ctx context.Context, tx ports.ControlTx, s *survey) (map[ports.NodeName]ports.Node, error) {
	now := w.Clock.Now()
	term, err := tx.Nodes.Term(ctx)
	if err != nil {
		return nil, err
	}
	if term != w.term || w.termSince.IsZero() {
		w.term, w.termSince = term, now
	}
	nodes, err := tx.Nodes.List(ctx)
	if err != nil {
		return nil, err
	}
	living := map[ports.NodeName]ports.Node{}
	for _, node := range nodes {
		if !node.DiedAt.IsZero() {
			if !node.Relay || now.Sub(node.DiedAt) > forgetDeadAfter {
				s.forgotten = append(s.forgotten, node.Name)
			}
			continue
		}
		alive, err := tx.Nodes.Alive(ctx, node.Name)
		if err != nil {
			return nil, err
		}
		if alive || node.Term != term && now.Sub(w.termSince) < w.Timeout {
			living[node.Name] = node
			continue
		}
		node.DiedAt, node.Leader = now, false
		s.changed = append(s.changed, node)
		s.event("node died", slog.Any("node", node.Name))
	}
	return living, nil
}
