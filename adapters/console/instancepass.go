package console

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"sync"
	"time"

	"github.com/tarnmem/tarn/ports"
)

const (
	linkPath = "/open"
	// LinkLifetime is how long a link of a [Pass] can be used.
	LinkLifetime        = 5 * time.Minute
	passSessionLifetime = 24 * time.Hour

	// A code is its expiry and some random bytes, then their seal.
	codeExpiryBytes, codeClaimBytes, codeSealBytes = 8, 19, 16
)

var (
	errLinkUseless = ports.NewError(ports.Denied, "link_invalid", "this link is used, expired or wrong", "")
	errNoSession   = ports.NewError(ports.Denied, "signed_out", "the sign-in has ended", "")
)

// A Pass lets whoever can read it into one run of an instance's console.
type Pass struct {
	URL string `json:"url"`
	Key string `json:"key"`
}

// NewPass returns a pass for the console at url.
func NewPass(url string) Pass { return Pass{url, rand.Text()} }

// Link returns an address that signs one browser in.
func (p Pass) Link(now time.Time) string {
	claim := make([]byte, codeClaimBytes)
	binary.BigEndian.PutUint64(claim, uint64(now.Add(LinkLifetime).Unix()))
	_, _ = rand.Read(claim[codeExpiryBytes:]) // it never fails
	return p.URL + linkPath + "?code=" + p.code(claim)
}

func (p Pass) code(claim []byte) string {
	seal := hmac.New(sha256.New, []byte(p.Key))
	seal.Write(claim)
	return ports.Base32.EncodeToString(seal.Sum(claim[:codeClaimBytes:codeClaimBytes])[:codeClaimBytes+codeSealBytes])
}

// passSessions last no longer than their process.
type passSessions struct {
	pass  Pass
	clock ports.Clock

	mutex sync.Mutex
	// The expiry of each used code and each session, by its hash.
	spent, open map[[sha256.Size]byte]time.Time
}

func newPassSessions(pass Pass, clock ports.Clock) *passSessions {
	return &passSessions{pass: pass, clock: clock, spent: map[[sha256.Size]byte]time.Time{}, open: map[[sha256.Size]byte]time.Time{}}
}

func (s *passSessions) SignIn(_ context.Context, code string) (string, time.Time, error) {
	raw, _ := ports.Base32.DecodeString(code)
	// Comparing the text leaves a code one spelling.
	if len(raw) < codeClaimBytes || !hmac.Equal([]byte(code), []byte(s.pass.code(raw[:codeClaimBytes]))) {
		return "", time.Time{}, errLinkUseless
	}
	now, expiry, name := s.clock.Now(), time.Unix(int64(binary.BigEndian.Uint64(raw)), 0), sha256.Sum256([]byte(code))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if _, used := s.spent[name]; used || !now.Before(expiry) {
		return "", time.Time{}, errLinkUseless
	}
	isOver := func(_ [sha256.Size]byte, end time.Time) bool { return !now.Before(end) }
	maps.DeleteFunc(s.spent, isOver)
	maps.DeleteFunc(s.open, isOver)
	token, end := rand.Text(), now.Add(passSessionLifetime)
	s.spent[name], s.open[sha256.Sum256([]byte(token))] = expiry, end
	return token, end, nil
}

func (s *passSessions) Check(_ context.Context, token string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.clock.Now().Before(s.open[sha256.Sum256([]byte(token))]) {
		return errNoSession
	}
	return nil
}

func (s *passSessions) SignOut(_ context.Context, token string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.open, sha256.Sum256([]byte(token)))
	return nil
}

// noSessions lets nobody in.
type noSessions struct{}

func (noSessions) SignIn(context.Context, string) (string, time.Time, error) {
	return "", time.Time{}, errLinkUseless
}
func (noSessions) Check(context.Context, string) error   { return errNoSession }
func (noSessions) SignOut(context.Context, string) error { return nil }
