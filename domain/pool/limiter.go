package pool

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const limitedCallers = 1 << 16

var errRateLimited = wire.ErrBusy.Withf("too many requests")

// limiter keeps a token bucket for each of the callers seen last.
type limiter[K comparable] struct {
	limit   ports.RateLimit
	buckets *lru.Cache[K, *rate.Limiter]
}

func newLimiter[K comparable](limit ports.RateLimit) *limiter[K] {
	return &limiter[K]{limit, newCache[K, *rate.Limiter](limitedCallers)}
}

// take uses up one of caller's tokens.
func (l *limiter[K]) take(caller K, now time.Time) error {
	bucket, ok := l.buckets.Get(caller)
	if !ok {
		bucket = rate.NewLimiter(rate.Limit(l.limit.PerSecond), l.limit.Burst)
		if earlier, raced, _ := l.buckets.PeekOrAdd(caller, bucket); raced {
			bucket = earlier
		}
	}
	if !bucket.AllowN(now, 1) {
		return errRateLimited
	}
	return nil
}

func (l *limiter[K]) exhausted(caller K, now time.Time) bool {
	bucket, ok := l.buckets.Get(caller)
	return ok && bucket.TokensAt(now) < 1
}
