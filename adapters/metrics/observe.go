package metrics

import (
	"cmp"
	"sync"

	"github.com/VictoriaMetrics/metrics"

	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/ports"
)

var (
	secondsBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
	sizeBuckets    = []float64{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}
)

// lazy finds a key's series without a lock or an allocation, after the first time.
type lazy[K comparable, S any] struct{ known sync.Map }

func (l *lazy[K, S]) get(key K, create func(K) *S) *S {
	found, ok := l.known.Load(key)
	if !ok {
		found, _ = l.known.LoadOrStore(key, create(key))
	}
	return found.(*S)
}

type requestKey struct {
	endpoint ports.Endpoint
	code     ports.Code
	longPoll bool
}

type requestSeries struct {
	count    *metrics.Counter
	duration *metrics.PrometheusHistogram // nil for long polls, which last as long as they ask to
}

// ObserveRequest is a [ports.RequestObserver].
func (e *Exporter) ObserveRequest(request ports.ServedRequest) {
	s := e.requests.get(requestKey{request.Endpoint, request.Code, request.LongPoll}, e.newRequestSeries)
	s.count.Inc()
	if s.duration != nil {
		s.duration.Update(request.Duration.Seconds())
	}
	if request.Failed {
		e.failed.Inc()
	}
}

func (e *Exporter) newRequestSeries(key requestKey) *requestSeries {
	s, endpoint := &requestSeries{}, Label{"endpoint", string(key.endpoint)}
	if key.longPoll {
		endpoint.Value = "wait"
	} else {
		s.duration = e.counted.GetOrCreatePrometheusHistogramExt(series("tarn_request_duration_seconds", endpoint), secondsBuckets)
	}
	s.count = e.counted.GetOrCreateCounter(series("tarn_requests_total", endpoint, Label{"code", cmp.Or(string(key.code), "ok")}))
	return s
}

type commitSeries struct {
	ok, failed, unknown, nonces, records *metrics.Counter
	duration, requests                   *metrics.PrometheusHistogram
}

// ObserveCommit is for [pool.Relay.ObserveCommits].
func (e *Exporter) ObserveCommit(commit pool.Commit) {
	s := e.commits.get(commit.Shard, e.newCommitSeries)
	s.duration.Update(commit.Duration.Seconds())
	s.requests.Update(float64(commit.Requests))
	s.nonces.Add(commit.Nonces)
	s.records.Add(commit.Records)
	switch {
	case commit.Err == nil:
		s.ok.Inc()
	case commit.OutcomeUnknown():
		s.unknown.Inc()
	default:
		s.failed.Inc()
	}
}

func (e *Exporter) newCommitSeries(name ports.ShardName) *commitSeries {
	shard := shardLabel(name)
	outcome := func(outcome string) *metrics.Counter {
		return e.counted.GetOrCreateCounter(series("tarn_commits_total", shard, Label{"outcome", outcome}))
	}
	return &commitSeries{
		ok: outcome("ok"), failed: outcome("failed"), unknown: outcome("unknown"),
		nonces:   e.counted.GetOrCreateCounter(series("tarn_nonces_spent_total", shard)),
		records:  e.counted.GetOrCreateCounter(series("tarn_records_appended_total", shard)),
		duration: e.counted.GetOrCreatePrometheusHistogramExt(series("tarn_commit_duration_seconds", shard), secondsBuckets),
		requests: e.counted.GetOrCreatePrometheusHistogramExt(series("tarn_commit_batch_requests", shard), sizeBuckets),
	}
}
