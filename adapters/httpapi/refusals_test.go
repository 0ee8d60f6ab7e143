package httpapi_test

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func removal(device *relaytest.Device) membership.Change {
	return membership.Change{Action: membership.Remove, Subject: device.Newcomer(), Role: ports.Removed}
}

var rotation = membership.Change{Action: membership.Rotate}

func signedAt(device *relaytest.Device, offset time.Duration) *relaytest.Device {
	skewed, clock := *device, &relaytest.Clock{}
	clock.Advance(offset)
	skewed.Clock = clock
	return &skewed
}

type refusal struct {
	request relaytest.Request
	want    *ports.Error
	status  int
}

func (r refusal) check(t *testing.T, name string) {
	t.Helper()
	response, err := r.request.Send(t.Context())
	if problem := response.Problem; problem.Code != r.want.Code || problem.Kind != r.want.Kind || problem.Status != r.status || response.Status != r.status {
		t.Errorf("%s: got %d %s (%v), want %d %s", name, response.Status, problem.Code, err, r.status, r.want.Code)
	}
}

func TestRequestsRefusedAtTheDoorWriteNothing(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		owner, stranger, neighbour, former := s.owner, s.owner.Stranger(), s.Founder(t), s.owner.Enroll(t, ports.Writer)
		records, late := owner.Seal(t, "text"), appending(t, former, "late")
		owner.Change(t, removal(former))
		altered := func(alter func(*relaytest.Request)) relaytest.Request {
			request := owner.AppendRequest(records...)
			alter(&request)
			return request
		}
		restored := *owner
		restored.Incarnation[0]++
		nonces := s.count("nonces")
		for name, r := range map[string]refusal{
			"unsigned":           {altered(func(r *relaytest.Request) { r.Headers = wire.Headers{} }), wire.ErrBadSignature, 403},
			"another digest":     {altered(func(r *relaytest.Request) { r.Body, r.Digest = nil, wire.Digest(nil) }), wire.ErrBadSignature, 403},
			"another path":       {altered(func(r *relaytest.Request) { r.Target = wire.ExtendTarget(owner.Pool) }), wire.ErrBadSignature, 403},
			"another query":      {altered(func(r *relaytest.Request) { r.Query = "x" }), wire.ErrBadSignature, 403},
			"another nonce":      {altered(func(r *relaytest.Request) { r.Input = strings.Replace(r.Input, `nonce="`, `nonce="x`, 1) }), wire.ErrBadSignature, 403},
			"too old":            {signedAt(owner, -6*time.Minute).AppendRequest(records...), wire.ErrExpired, 403},
			"too new":            {signedAt(owner, time.Hour).AppendRequest(records...), wire.ErrExpired, 403},
			"before a restore":   {restored.AppendRequest(records...), wire.ErrStaleIncarnation, 403},
			"a large creation":   {stranger.Sign(wire.CreateTarget(), make([]byte, 33<<10)), wire.ErrTooLarge, 413},
			"no creation":        {stranger.Sign(wire.CreateTarget(), []byte("{")), wire.ErrMalformed, 400},
			"no grant":           {stranger.CreateRequest(stranger.At(s.URL).Genesis(t), wire.NewGrant()), wire.ErrGrantUnknown, 403},
			"a stranger appends": {stranger.AppendRequest(records...), wire.ErrNotMember, 403},
			"a stranger pulls":   {stranger.Sign(wire.PullTarget(owner.Pool, ports.Cursor{}), nil), wire.ErrNotMember, 403},
			"a stranger invites": {stranger.Sign(wire.OfferTarget(owner.Pool, stranger.Key()), nil), wire.ErrNotMember, 403},
			"another's pool":     {neighbour.Sign(wire.ChainTarget(owner.Pool, 0), nil), wire.ErrNotMember, 403},
			"an unknown pool":    {owner.Sign(wire.ChainTarget(ports.PoolID{1}, 0), nil), wire.ErrNotMember, 403},
			"a removed device":   {late, wire.ErrRemoved, 403},
			"no pool ID":         {owner.Sign(wire.Target{Method: "GET", Path: "/v1/pools/team/claims"}, nil), wire.ErrMalformed, 400},
			"a negative cursor":  {owner.Sign(wire.PullTarget(owner.Pool, ports.Cursor{Seq: -1}), nil), wire.ErrMalformed, 400},
			"no such endpoint":   {owner.Sign(wire.Target{Method: "DELETE", Path: "/v1/pools"}, nil), ports.NewError(ports.NotFound, "unknown_endpoint", "", ""), 404},
		} {
			r.check(t, name)
		}
		if spent, stored := s.count("nonces")-nonces, s.count("records"); spent != 0 || stored != 0 {
			t.Errorf("they left %d nonces and %d records", spent, stored)
		}
	})
}

func TestARefusedOperationSpendsItsNonce(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		owner, writer, reader := s.owner, s.owner.Enroll(t, ports.Writer), s.owner.Enroll(t, ports.Reader)
		stale, overtaken := appending(t, owner, "stale"), owner.Draft(t, rotation)
		writer.Change(t, rotation)
		owner.Refresh(t)
		reader.Refresh(t)
		good := owner.Seal(t, "good")[0]
		parsed, err := envelope.Parse(good)
		expect(t, err, nil)
		forged := bytes.Clone(owner.Draft(t, rotation).Bytes())
		forged[len(forged)-64]++
		// The writer drafts on a chain in which it is an owner, and the relay has not.
		pretender := *writer.Chain.Clone()
		promotion := owner.Draft(t, membership.Change{Action: membership.ChangeRole, Subject: writer.Newcomer(), Role: ports.Owner})
		expect(t, pretender.Apply(promotion), nil)
		pretender.Head = writer.Chain.Head
		usurping, err := pretender.Draft(writer.Identity, &membership.Keyring{}, time.Now(), removal(reader))
		expect(t, err, nil)
		elsewhere := owner.At(s.URL)
		elsewhere.Pool[0]++

		entries, extend := s.count("chain_entries"), wire.ExtendTarget(owner.Pool)
		for name, r := range map[string]refusal{
			"a reader appends":      {appending(t, reader, "text"), wire.ErrRole, 403},
			"a writer invites":      {writer.Sign(wire.OfferTarget(owner.Pool, ports.PublicKey{1}), nil), wire.ErrRole, 403},
			"a writer lists claims": {writer.Sign(wire.ClaimsTarget(owner.Pool), nil), wire.ErrRole, 403},
			"a writer removes":      {writer.Sign(extend, usurping.Bytes()), membership.ErrEntryRefused, 403},
			"a forged entry":        {owner.Sign(extend, forged), membership.ErrEntryRefused, 403},
			"another's entry":       {writer.Sign(extend, promotion.Bytes()), wire.ErrNotAuthor, 403},
			"an overtaken entry":    {owner.Sign(extend, overtaken.Bytes()), wire.ErrChainMoved, 409},
			"no entry":              {owner.Sign(extend, good), wire.ErrMalformed, 400},
			"a stale epoch":         {stale, wire.ErrStaleEpoch, 409},
			"another's record":      {owner.AppendRequest(good, writer.Seal(t, "text")[0]), wire.ErrNotAuthor, 403},
			"another pool's record": {owner.AppendRequest(good, elsewhere.Seal(t, "text")[0]), wire.ErrNotAuthor, 403},
			"no record":             {owner.AppendRequest(), wire.ErrMalformed, 400},
			"no envelope":           {owner.AppendRequest(good, []byte("text")), wire.ErrMalformed, 400},
			"no body":               {owner.AppendRequest(parsed.WithoutBody()), wire.ErrMalformed, 400},
			"a cut frame":           {owner.Sign(wire.AppendTarget(owner.Pool), []byte{0, 0, 0, 9, 1}), wire.ErrMalformed, 400},
			"a record too large":    {owner.AppendRequest(slices.Concat(good, make([]byte, wire.MaxRecordBytes+1-len(good)))), wire.ErrTooLarge, 413},
			"too many records":      {owner.AppendRequest(slices.Repeat([][]byte{good}, wire.MaxRecords+1)...), wire.ErrTooLarge, 413},
			"a cursor past the end": {owner.Sign(wire.PullTarget(owner.Pool, ports.Cursor{Seq: 1}), nil), wire.ErrLogMismatch, 409},
		} {
			r.check(t, name)
			refusal{r.request, wire.ErrReplayed, 403}.check(t, name+", again")
		}
		if s.count("records") != 0 || s.count("chain_entries") != entries {
			t.Error("a refused operation stored something")
		}
	})
}

func TestABodyPastTheLimitIsRefused(t *testing.T) {
	s := onSQLite(t)
	oversized := s.owner.Sign(wire.AppendTarget(s.owner.Pool), make([]byte, wire.MaxRequestBytes+1))
	for _, length := range []int64{int64(len(oversized.Body)), -1} {
		request, err := oversized.HTTP(t.Context())
		expect(t, err, nil)
		request.ContentLength = length
		request.Header.Set("Expect", "100-continue")
		expect(t, errorOf(relaytest.Do(patientClient(t), request)), wire.ErrTooLarge)
	}
}

// patientClient sends a body only once the relay has begun to read it.
func patientClient(t *testing.T) *http.Client {
	client := &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func TestARefusalTellsTheTimeAndTheIncarnation(t *testing.T) {
	s := onSQLite(t)
	s.Clock.Advance(time.Hour)
	device := signedAt(s.owner, 0)
	device.Incarnation = ports.Incarnation{}
	response, _ := appending(t, device, "early").Send(t.Context())
	device = signedAt(device, time.Until(time.Unix(response.Problem.RelayTime, 0)))
	device.Incarnation = response.Problem.Incarnation
	expectSeqs(t, device, device.Seal(t, "on time"), 1)
}

func TestADatabasesFaultsStayInTheLog(t *testing.T) {
	s := onSQLite(t)
	for fault, status := range map[*ports.Error]int{
		ports.NewError(ports.Denied, "database_privilege", "", ""): 500, ports.NewError(ports.Conflict, "shard_identity", "", ""): 500,
		ports.ErrRowTaken: 500, ports.ErrInternal: 500, ports.ErrConfig: 503, ports.ErrDatabase: 503, ports.ErrBusy: 429,
	} {
		const secret = "postgres://tarn@db.internal/relay"
		s.intercept(func() error { return fault.Withf(secret).WithHint(secret) })
		response, _ := appending(t, s.owner, "text").Send(t.Context())
		if response.Status != status || bytes.Contains(response.Body, []byte("db.internal")) || (response.Header.Get("Retry-After") == "") != (status == 500) {
			t.Errorf("%s is shown as %d %v %s", fault.Code, response.Status, response.Header, response.Body)
		}
	}
}

func TestARelayWithoutItsDatabaseIsAliveAndNotReady(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *scene) {
		probe := func(path string) relaytest.Request {
			return relaytest.Request{URL: s.URL, Target: wire.Target{Method: "GET", Path: path}}
		}
		expect(t, send(t, probe("/readyz")), nil)
		for _, table := range []string{"shards", "nonces"} {
			expect(t, errorOf(testdb.Raw(t, s.database).ExecContext(t.Context(), "ALTER TABLE "+table+" RENAME TO lost_"+table)), nil)
		}
		expect(t, send(t, probe("/healthz")), nil)
		if response, _ := probe("/readyz").Send(t.Context()); response.Status != 503 || bytes.Contains(response.Body, []byte("shards")) {
			t.Errorf("/readyz answers %d %s", response.Status, response.Body)
		}
		response, err := appending(t, s.owner, "text").Send(t.Context())
		if err == nil || s.count("records") != 0 || bytes.Contains(response.Body, []byte("nonces")) {
			t.Errorf("without its nonces the relay answers %s", response.Body)
		}
	})
}

func TestAMembersRequestWithABadBodySpendsItsNonce(t *testing.T) {
	s := onSQLite(t)
	for want, body := range map[*ports.Error][]byte{wire.ErrBadSignature: nil, wire.ErrTooLarge: make([]byte, 40)} {
		request := appending(t, s.owner, "text")
		if body != nil {
			request = s.owner.Sign(wire.ClaimsTarget(s.owner.Pool), nil)
		}
		altered := request
		altered.Body = body
		expect(t, send(t, altered), want)
		expect(t, send(t, request), wire.ErrReplayed)
	}
}
