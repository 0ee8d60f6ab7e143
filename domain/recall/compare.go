package recall

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tarnmem/tarn/domain/redact"
	"github.com/tarnmem/tarn/ports"
)

const (
	keptTrials    = 500
	maxTrialBytes = 2000
	trialDepth    = 10
	// A memory that is opened counts for the latest of so many searches that showed it.
	recentTrials = 5
)

// ErrNoTrial refuses to judge a search that the comparison does not have.
var ErrNoTrial = ports.NewError(ports.NotFound, "search_unknown", "", "`tarn recall compare judge` lists the searches")

// A Verdict is what is known of a memory as the answer to one search.
type Verdict string

// The verdicts. The last two are a person's, and stand.
const (
	Shown   Verdict = "shown"
	Opened  Verdict = "opened"
	Useful  Verdict = "useful"
	Useless Verdict = "useless"
)

type verdicts map[ports.MemorySeq]Verdict

func verdictsOf(trial ports.Trial) verdicts {
	v := verdicts{}
	_ = json.Unmarshal(trial.Verdicts, &v) // only store wrote it
	return v
}

func (v verdicts) store(ctx context.Context, tx ports.LocalTx, trial ports.Trial) (err error) {
	if trial.Verdicts, err = json.Marshal(v); err != nil {
		return err
	}
	return tx.TrialWriter().Put(ctx, trial)
}

// A Comparison finds out which ranking serves this user's real searches best.
type Comparison struct {
	store ports.LocalStore
	clock ports.Clock
}

// NewComparison returns a Comparison whose evidence is in store.
func NewComparison(store ports.LocalStore, clock ports.Clock) *Comparison {
	return &Comparison{store, clock}
}

// Switch starts collecting, or stops and deletes the evidence.
func (c *Comparison) Switch(ctx context.Context, on bool) error {
	return c.store.Update(ctx, func(tx ports.LocalTx) error {
		if err := tx.TrialWriter().SetCollecting(ctx, on); err != nil || on {
			return err
		}
		return dropTrials(ctx, tx, func(ports.Trial) bool { return true })
	})
}

// DropTrialsOf deletes the searches that found these memories, and may quote them.
func DropTrialsOf(ctx context.Context, tx ports.LocalTx, memories []ports.MemorySeq) error {
	return dropTrials(ctx, tx, func(trial ports.Trial) bool {
		v := verdictsOf(trial)
		return slices.ContainsFunc(memories, func(seq ports.MemorySeq) bool { return v[seq] != "" })
	})
}

func dropTrials(ctx context.Context, tx ports.LocalTx, unwanted func(ports.Trial) bool) error {
	trials, err := tx.Trials().Newest(ctx, keptTrials)
	if err != nil {
		return err
	}
	trials = slices.DeleteFunc(trials, func(trial ports.Trial) bool { return !unwanted(trial) })
	return tx.TrialWriter().Delete(ctx, ports.Map(trials, func(trial ports.Trial) int64 { return trial.Number }))
}

// collect runs work on the latest trials, and takes no lock while the
// comparison is off.
func (c *Comparison) collect(ctx context.Context, work func(ports.LocalTx, []ports.Trial) error) error {
	on := false
	if err := c.store.View(ctx, func(view ports.LocalView) (err error) {
		on, err = view.Trials().Collecting(ctx)
		return err
	}); err != nil || !on {
		return err
	}
	return c.store.Update(ctx, func(tx ports.LocalTx) error {
		if on, err := tx.Trials().Collecting(ctx); err != nil || !on {
			return err
		}
		trials, err := tx.Trials().Newest(ctx, recentTrials)
		if err != nil {
			return err
		}
		return work(tx, trials)
	})
}

// Searched records a search's first page, unless a filter shaped it.
func (c *Comparison) Searched(ctx context.Context, request Request, page Page) error {
	if len(page.Memories) == 0 || request.Cursor != "" || len(request.Query) > maxTrialBytes ||
		request.asksOfMemories() || len(request.States) > 0 || !request.Since.IsZero() || !request.Until.IsZero() {
		return nil
	}
	return c.collect(ctx, func(tx ports.LocalTx, latest []ports.Trial) error {
		trial, v := ports.Trial{Number: 1, Time: c.clock.Now(), Project: request.Project, Query: redact.Text(request.Query)}, verdicts{}
		if len(latest) > 0 {
			trial.Number += latest[0].Number
		}
		for _, m := range page.Memories {
			v[m.Seq] = Shown
		}
		if err := tx.TrialWriter().Delete(ctx, []int64{trial.Number - keptTrials}); err != nil {
			return err
		}
		return v.store(ctx, tx, trial)
	})
}

// Read records that a memory was opened in full.
func (c *Comparison) Read(ctx context.Context, memory ports.MemorySeq) error {
	return c.collect(ctx, func(tx ports.LocalTx, latest []ports.Trial) error {
		for _, trial := range latest {
			if v := verdictsOf(trial); v[memory] == Shown {
				v[memory] = Opened
				return v.store(ctx, tx, trial)
			} else if v[memory] != "" {
				break
			}
		}
		return nil
	})
}

// Judge records a person's verdict on memories as answers to a search.
func (c *Comparison) Judge(ctx context.Context, number int64, memories []ports.MemorySeq, verdict Verdict) error {
	return c.store.Update(ctx, func(tx ports.LocalTx) error {
		trials, err := tx.Trials().Newest(ctx, keptTrials)
		at := slices.IndexFunc(trials, func(trial ports.Trial) bool { return trial.Number == number })
		if err != nil || at < 0 {
			return cmp.Or[error](err, ErrNoTrial.Withf("the comparison has no search %d", number))
		}
		v := verdictsOf(trials[at])
		for _, seq := range memories {
			v[seq] = verdict
		}
		return v.store(ctx, tx, trials[at])
	})
}

// rankings order the same candidates. The first is the one that search uses.
var rankings = []struct {
	name    string
	compare func(a, b hit) int
}{
	{"default", func(hit, hit) int { return 0 }},
	{"bm25", func(a, b hit) int { return cmp.Compare(b.plain, a.plain) }},
	{"newest", func(a, b hit) int { return b.Time.Compare(a.Time) }},
}

// replay returns each ranking's first results for a trial.
func replay(ctx context.Context, view ports.LocalView, trial ports.Trial) (lists [][]ports.MemorySeq, err error) {
	s, _, err := openIndex(ctx, view, Request{Project: trial.Project})
	if err != nil {
		return nil, err
	}
	p, err := s.plan(ctx, parseQuery(trial.Query, newAnalyser()))
	if err != nil {
		return nil, err
	}
	leads, err := s.leads(ctx, p, searchBudget)
	if err != nil {
		return nil, err
	}
	hits, err := s.read(ctx, p, leads.take(windowSize))
	hits = slices.DeleteFunc(hits, func(h hit) bool { return !h.shown || h.State != ports.Active })
	for _, ranking := range rankings {
		ordered := slices.SortedStableFunc(slices.Values(hits), ranking.compare)
		lists = append(lists, ports.Map(ordered[:min(len(ordered), trialDepth)], func(h hit) ports.MemorySeq { return h.Memory }))
	}
	return lists, err
}

// A Ballot is a search that nobody has judged, with each ranking's best answers
// in an order that does not tell which gave them.
type Ballot struct {
	ports.Trial
	Answers []ports.Memory
}

// Ballots returns the latest of them.
func (c *Comparison) Ballots(ctx context.Context, limit int) (ballots []Ballot, err error) {
	const answersEach = 3
	err = NewSearcher(c.store).view(ctx, func(view ports.LocalView) error {
		trials, err := view.Trials().Newest(ctx, keptTrials)
		if err != nil {
			return err
		}
		trials = slices.DeleteFunc(trials, func(trial ports.Trial) bool { return verdictsOf(trial).has(Useful, Useless) })
		for _, trial := range trials[:min(len(trials), limit)] {
			lists, err := replay(ctx, view, trial)
			if err != nil {
				return err
			}
			var seqs []ports.MemorySeq
			for _, list := range lists {
				seqs = append(seqs, list[:min(len(list), answersEach)]...)
			}
			answers, err := view.Memories().BySeq(ctx, seqs)
			if err != nil {
				return err
			}
			ballots = append(ballots, Ballot{trial, answers})
		}
		return nil
	})
	return ballots, err
}

func (v verdicts) has(wanted ...Verdict) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(v)), func(verdict Verdict) bool { return slices.Contains(wanted, verdict) })
}

// A Standing is how one ranking did on the searches that have a known answer.
type Standing struct {
	Ranking string `json:"ranking"`
	// Found counts the searches with an answer among the first ten.
	Found int `json:"found"`
	// Score is the mean of 1 over the first answer's rank.
	Score float64 `json:"score"`
}

// A Report is the outcome of the comparison so far.
type Report struct {
	On       bool `json:"on"`
	Searches int  `json:"searches"`
	// Answered counts the searches with a memory that was opened or judged useful.
	Answered  int        `json:"answered"`
	Standings []Standing `json:"rankings"` // the best first
}

// Progress is a [Report] without the standings, which take a while.
func (c *Comparison) Progress(ctx context.Context) (report Report, err error) {
	err = c.store.View(ctx, func(view ports.LocalView) error {
		_, err := report.count(ctx, view)
		return err
	})
	return report, err
}

// count starts a report, and returns the searches that have a known answer.
func (r *Report) count(ctx context.Context, view ports.LocalView) ([]ports.Trial, error) {
	trials, err := view.Trials().Newest(ctx, keptTrials)
	if err != nil {
		return nil, err
	}
	*r = Report{Searches: len(trials)}
	trials = slices.DeleteFunc(trials, func(trial ports.Trial) bool { return !verdictsOf(trial).has(Opened, Useful) })
	r.Answered = len(trials)
	r.On, err = view.Trials().Collecting(ctx)
	return trials, err
}

// Report replays every search that has a known answer.
func (c *Comparison) Report(ctx context.Context) (report Report, err error) {
	err = NewSearcher(c.store).view(ctx, func(view ports.LocalView) error {
		trials, err := report.count(ctx, view)
		if err != nil {
			return err
		}
		for _, ranking := range rankings {
			report.Standings = append(report.Standings, Standing{Ranking: ranking.name})
		}
		for _, trial := range trials {
			lists, err := replay(ctx, view, trial)
			if err != nil {
				return err
			}
			v := verdictsOf(trial)
			for i, list := range lists {
				if at := slices.IndexFunc(list, func(seq ports.MemorySeq) bool { return v[seq] == Opened || v[seq] == Useful }); at >= 0 {
					report.Standings[i].Found++
					report.Standings[i].Score += 1 / float64((at+1)*len(trials))
				}
			}
		}
		return nil
	})
	slices.SortStableFunc(report.Standings, func(a, b Standing) int { return cmp.Compare(b.Score, a.Score) })
	return report, err
}
