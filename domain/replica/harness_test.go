package replica_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/adapters/keyfile"
	"github.com/tarnmem/tarn/adapters/relayclient"
	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/test/relaytest"
	"github.com/tarnmem/tarn/test/testdb"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %s", err, ports.Classify(want).Code)
	}
}

// notebook applies an operation by noting it. Its first word may ask for
// another outcome.
type notebook struct {
	mu       sync.Mutex
	notes    []string
	byRecord map[ports.RecordID]string
	upgraded bool
	failure  error
}

func (*notebook) Forgets([]byte) []ports.OperationID { return nil }

func (n *notebook) Apply(_ context.Context, _ ports.LocalTx, _ ports.PoolID, deliveries []ports.Delivery) ([]ports.Outcome, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failure != nil {
		return nil, n.failure
	}
	return ports.Map(deliveries, func(delivery ports.Delivery) ports.Outcome {
		switch text := string(delivery.Operation); {
		case strings.HasPrefix(text, "garbled"):
			return ports.Undecodable
		case strings.HasPrefix(text, "future") && !n.upgraded:
			return ports.Postponed
		default:
			n.notes, n.byRecord[delivery.Record] = append(n.notes, text), text
			return ports.Applied
		}
	}), nil
}

func (n *notebook) Retract(_ context.Context, _ ports.LocalTx, _ ports.PoolID, records []ports.RecordID) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, record := range records {
		i := slices.Index(n.notes, n.byRecord[record])
		n.notes = slices.Delete(n.notes, i, i+1)
	}
	return nil
}

// hastyClock shortens every wait.
type hastyClock struct{ relaytest.Clock }

func (c *hastyClock) Sleep(ctx context.Context, d time.Duration) error {
	return c.Clock.Sleep(ctx, d/100)
}

// network stands between a device and its relays. Its zero value is honest.
type network struct {
	relayclient.Dialer
	moved map[string]string // where a URL leads now
	// before may fail a call unsent, and after may lose its answer.
	before, after func(call string) error
	onPull        func(page *ports.Page)
	onChain       func(page *ports.Page)
	onClaims      func(claims []ports.PendingClaim)
}

func (n *network) Dial(address ports.RelayAddress, key ed25519.PrivateKey) (ports.Relay, error) {
	if to, ok := n.moved[address.URL]; ok {
		address.URL = to
	}
	relay, err := n.Dialer.Dial(address, key)
	return link{relay, n}, err
}

type link struct {
	ports.Relay
	*network
}

func through[T any](l link, name string, call func() (T, error), alter func(*T)) (answer T, err error) {
	if l.before != nil {
		if err := l.before(name); err != nil {
			return answer, err
		}
	}
	if answer, err = call(); err == nil && alter != nil {
		alter(&answer)
	}
	if err == nil && l.after != nil {
		err = l.after(name)
	}
	return answer, err
}

func (l link) Create(ctx context.Context, creation ports.Creation) error {
	_, err := through(l, "create", func() (struct{}, error) { return struct{}{}, l.Relay.Create(ctx, creation) }, nil)
	return err
}

func (l link) Extend(ctx context.Context, pool ports.PoolID, entry []byte) error {
	_, err := through(l, "extend", func() (struct{}, error) { return struct{}{}, l.Relay.Extend(ctx, pool, entry) }, nil)
	return err
}

func (l link) Suspend(ctx context.Context, pool ports.PoolID, device ports.PublicKey, suspended bool) error {
	_, err := through(l, "suspend", func() (struct{}, error) { return struct{}{}, l.Relay.Suspend(ctx, pool, device, suspended) }, nil)
	return err
}

func (l link) Revoke(ctx context.Context, pool ports.PoolID, locator ports.PublicKey) (ports.OfferStatus, error) {
	return through(l, "revoke", func() (ports.OfferStatus, error) { return l.Relay.Revoke(ctx, pool, locator) }, nil)
}

func (l link) HealLog(ctx context.Context, pool ports.PoolID, envelopes [][]byte) error {
	_, err := through(l, "heal", func() (struct{}, error) { return struct{}{}, l.Relay.HealLog(ctx, pool, envelopes) }, nil)
	return err
}

func (l link) Chain(ctx context.Context, pool ports.PoolID, after int64) (ports.Page, error) {
	return through(l, "chain", func() (ports.Page, error) { return l.Relay.Chain(ctx, pool, after) }, l.onChain)
}

func (l link) Pull(ctx context.Context, pool ports.PoolID, after ports.Cursor) (ports.Page, error) {
	return through(l, "pull", func() (ports.Page, error) { return l.Relay.Pull(ctx, pool, after) }, l.onPull)
}

func (l link) Append(ctx context.Context, pool ports.PoolID, envelopes [][]byte) ([]ports.Seq, error) {
	return through(l, "append", func() ([]ports.Seq, error) { return l.Relay.Append(ctx, pool, envelopes) }, nil)
}

func (l link) Claims(ctx context.Context, pool ports.PoolID) ([]ports.PendingClaim, error) {
	claims, err := l.Relay.Claims(ctx, pool)
	if l.onClaims != nil {
		l.onClaims(claims)
	}
	return claims, err
}

var errCut = relayclient.ErrUnreachable.Withf("the test cut the line")

// once returns a hook that acts on the first call of this name.
func once(name string, act func() error) func(string) error {
	var first sync.Once
	return func(call string) (err error) {
		if call == name {
			first.Do(func() { err = act() })
		}
		return err
	}
}

func cutAt(name string) func(string) error { return once(name, func() error { return errCut }) }

// team is a real relay, and a pool on it.
type team struct {
	t     *testing.T
	relay *relaytest.Relay
	db    ports.DatabaseURL
	pool  ports.PoolID
	owner *device
}

func newRelay(t *testing.T) *team {
	t.Parallel()
	db := testdb.SQLite.URL(t)
	return &team{t: t, db: db, relay: relaytest.StartOn(t, db)}
}

func newTeam(t *testing.T) *team {
	m := newRelay(t)
	m.found()
	return m
}

func (m *team) found() {
	m.owner = m.newDevice()
	created, err := m.owner.Create(m.t.Context(), m.founding("team"))
	must(m.t, err)
	m.pool = created.Pool
}

func (m *team) founding(name string) replica.Founding {
	return replica.Founding{Name: name, Relay: ports.RelayAddress{URL: m.relay.URL}, Grant: m.relay.Grant(m.t).Code(), DeviceName: "ada"}
}

// backup starts a second relay, on a copy of the first one's database.
func (m *team) backup() map[string]string {
	return map[string]string{m.relay.URL: relaytest.StartOn(m.t, copyOf(m.t, m.db)).URL}
}

func copyOf(t *testing.T, database ports.DatabaseURL) ports.DatabaseURL {
	path := filepath.Join(t.TempDir(), "copy.db")
	db := testdb.Raw(t, database)
	_, err := db.ExecContext(t.Context(), "VACUUM INTO ?", path)
	must(t, errors.Join(err, db.Close()))
	return ports.SQLiteURL(path)
}

type device struct {
	*replica.Device
	*team
	home     ports.Home
	database ports.DatabaseURL
	net      *network
	book     *notebook
	clock    *hastyClock
}

func (m *team) newDevice() *device {
	return m.deviceOn(ports.Home{ConfigDir: m.t.TempDir()}, testdb.SQLite.URL(m.t))
}

func (m *team) deviceOn(home ports.Home, database ports.DatabaseURL) *device {
	d := &device{team: m, home: home, database: database, book: &notebook{byRecord: map[ports.RecordID]string{}}, clock: &hastyClock{}}
	d.net = &network{Dialer: relayclient.Dialer{Clock: d.clock, NoRetries: true}}
	d.Device = &replica.Device{
		Store: testdb.OpenURL(m.t, database, ports.RoleLocal).Local(), Keys: keyfile.New(home),
		Dialer: d.net, Applier: d.book, Clock: d.clock, Build: "v1",
	}
	return d
}

func (d *device) invite(role ports.MemberRole) replica.Invitation {
	d.t.Helper()
	invitation, err := d.Invite(d.t.Context(), d.pool.String(), role)
	must(d.t, err)
	return invitation
}

func (d *device) join(invitation replica.Invitation) error {
	_, err := d.Join(d.t.Context(), replica.Joining{Invitation: invitation.Code, DeviceName: "bob"})
	return err
}

// enroll returns a new member, which has synced once.
func (m *team) enroll(role ports.MemberRole) *device {
	m.t.Helper()
	d := m.newDevice()
	must(m.t, d.join(m.owner.invite(role)))
	must(m.t, m.owner.sync().Err)
	must(m.t, d.sync().Err)
	return d
}

// raw returns the device as one that signs whatever a test wants.
func (d *device) raw() *relaytest.Device {
	seed, err := d.Keys.DeviceSeed()
	must(d.t, err)
	template := d.relay.Device(d.t)
	template.Pool = d.pool
	raw := template.Stranger()
	raw.Identity = membership.NewIdentity(membership.Secret(seed))
	raw.Refresh(d.t)
	return raw
}

func (d *device) share(operations ...string) {
	d.t.Helper()
	must(d.t, d.Store.Update(d.t.Context(), func(tx ports.LocalTx) error {
		return replica.Sharing{}.Queue(d.t.Context(), tx, d.pool, ports.Map(operations, func(text string) []byte { return []byte(text) }))
	}))
}

func (d *device) sync() replica.Result {
	d.t.Helper()
	results, err := d.Sync(d.t.Context(), nil, d.pool)
	must(d.t, err)
	return results[0]
}

// syncs requires a sync that succeeds with these counts.
func (d *device) syncs(pushed, pulled int64) {
	d.t.Helper()
	if got := d.sync(); got.Err != nil || got.Pushed != pushed || got.Pulled != pulled || got.Outbox != 0 {
		d.t.Fatalf("pushed %d, pulled %d, outbox %d, error %v; want pushed %d, pulled %d", got.Pushed, got.Pulled, got.Outbox, got.Err, pushed, pulled)
	}
}

// knows requires that exactly these operations were applied, each once.
func (d *device) knows(want ...string) {
	d.t.Helper()
	if got := slices.Sorted(slices.Values(d.book.notes)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		d.t.Fatalf("applied %d operations, want %d: %.300q", len(got), len(want), strings.Join(got, ","))
	}
}

func (d *device) pools() []replica.Summary {
	d.t.Helper()
	pools, err := replica.Pools(d.t.Context(), d.Store)
	must(d.t, err)
	return pools
}

// reports requires exactly these problems in the status of the team's pool.
func (d *device) reports(want ...*ports.Error) {
	d.t.Helper()
	pools := d.pools()
	got := pools[slices.IndexFunc(pools, func(s replica.Summary) bool { return s.Pool == d.pool })].Problems()
	if !slices.EqualFunc(got, want, func(a, b *ports.Error) bool { return a.Code == b.Code && a.Hint != "" }) {
		d.t.Fatalf("problems are %v, want %v", got, ports.Map(want, func(e *ports.Error) ports.Code { return e.Code }))
	}
}

// logIsLinear requires count records at the relay, each naming its author's last.
func (m *team) logIsLinear(count int) {
	m.t.Helper()
	records, err := m.owner.raw().PullAll(m.t.Context())
	must(m.t, err)
	if len(records) != count {
		m.t.Fatalf("the relay has %d records, want %d", len(records), count)
	}
	heads := map[ports.PublicKey]ports.RecordID{}
	for i, raw := range records {
		record, err := envelope.Parse(raw)
		must(m.t, err)
		if record.Previous != heads[record.Author] {
			m.t.Fatalf("record %d does not follow its author's last", i+1)
		}
		heads[record.Author] = record.ID
	}
}

func numbered(count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprint("note ", i)
	}
	return texts
}
