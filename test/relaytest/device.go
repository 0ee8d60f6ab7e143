package relaytest

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"testing"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// Device signs requests and never repeats one. Methods that take a [testing.TB]
// set a scene, and fail the test. Those that take a context return the relay's
// refusal, and are safe to call concurrently, as is [Device.Seal].
//
//	owner := relaytest.NewDevice(t, url).Create(t, grant)
//	writer := owner.Enroll(t, ports.Writer)
//	seqs, err := writer.Append(ctx, writer.Seal(t, "one", "two")...)
//	records, err := owner.PullAll(ctx)
type Device struct {
	membership.Identity
	URL         string
	Client      *http.Client // nil for the default
	Clock       ports.Clock
	Incarnation ports.Incarnation
	Pool        ports.PoolID

	*history
}

// history is what a device knows of its pool.
type history struct {
	// Chain is as of the last [Device.Refresh].
	Chain   *membership.Chain
	entries []membership.Entry
	keys    *membership.Keyring

	mu       sync.Mutex
	previous ports.RecordID
}

// NewDevice returns a device with new keys, which belongs to no pool.
func NewDevice(t testing.TB, url string) *Device {
	t.Helper()
	return NewDeviceWith(t, url, nil)
}

// NewDeviceWith is [NewDevice] with a client of the test's own, as TLS needs.
func NewDeviceWith(t testing.TB, url string, client *http.Client) *Device {
	t.Helper()
	template := Device{URL: url, Client: client, Clock: ports.SystemClock{}, Incarnation: Incarnation(t, client, url)}
	return template.Stranger()
}

// Founder returns the owner of a new pool. It keeps the relay's time.
func (r *Relay) Founder(t testing.TB) *Device {
	t.Helper()
	return r.Device(t).Create(t, r.Grant(t))
}

// Device returns a new device that keeps the relay's time.
func (r *Relay) Device(t testing.TB) *Device {
	t.Helper()
	device := NewDevice(t, r.URL)
	device.Clock = r.Clock
	return device
}

// Stranger returns a device with new keys, which asks for d's pool on d's relay.
func (d *Device) Stranger() *Device {
	stranger := *d
	stranger.Identity = membership.NewIdentity(membership.NewSecret())
	stranger.history = &history{Chain: membership.NewChain(d.Pool)}
	return &stranger
}

// At returns the same device, calling another process of the same relay.
func (d *Device) At(url string) *Device {
	moved := *d
	moved.URL = url
	return &moved
}

// Sign returns a request under a new nonce.
func (d *Device) Sign(target wire.Target, body []byte) Request {
	headers := wire.SignRequest(d.Signer, target, body, d.Incarnation, d.Clock.Now())
	return Request{URL: d.URL, Target: target, Headers: headers, Body: body, Client: d.Client}
}

// Genesis makes the device the founder of a pool that no relay has yet.
func (d *Device) Genesis(t testing.TB) membership.Entry {
	t.Helper()
	genesis, err := membership.Found(d.Identity, "team", "founder", NewHolder(), d.Clock.Now())
	check(t, err)
	d.Pool, d.history = genesis.PoolID(), &history{Chain: membership.NewChain(genesis.PoolID())}
	return genesis
}

// NewHolder returns the public side of a key that nobody keeps.
func NewHolder() membership.Holder { return membership.NewIdentity(membership.NewSecret()).Holder() }

// CreateRequest returns the request that creates genesis's pool.
func (d *Device) CreateRequest(genesis membership.Entry, grant wire.Grant) Request {
	body, _ := json.Marshal(grant.Authorize(genesis.PoolID(), genesis.Bytes())) // bytes always encode
	return d.Sign(wire.CreateTarget(), body)
}

// Create makes a pool, and returns d as its owner.
func (d *Device) Create(t testing.TB, grant wire.Grant) *Device {
	t.Helper()
	_, err := d.CreateRequest(d.Genesis(t), grant).Send(t.Context())
	check(t, err)
	d.Refresh(t)
	return d
}

// Refresh reads the chain's new entries, and opens their keys.
func (d *Device) Refresh(t testing.TB) {
	t.Helper()
	for caughtUp := false; !caughtUp; {
		page, err := d.page(t.Context(), wire.ChainTarget(d.Pool, d.Chain.Head.Length))
		check(t, err)
		for _, raw := range page.Items {
			entry, err := d.Chain.Extend(raw)
			check(t, err)
			d.entries = append(d.entries, entry)
		}
		if caughtUp = d.Chain.Head == page.Heads.Chain; !caughtUp && len(page.Items) == 0 {
			t.Fatalf("the relay's chain ends at %v, and the device's at %v", page.Heads.Chain, d.Chain.Head)
		}
	}
	d.keys = membership.OpenKeyring(d.Identity, d.entries)
}

// Draft returns the entry that makes a change, as of the last [Device.Refresh].
func (d *Device) Draft(t testing.TB, change membership.Change) membership.Entry {
	t.Helper()
	entry, err := d.Chain.Draft(d.Identity, d.keys, d.Clock.Now(), change)
	check(t, err)
	return entry
}

// Extend sends a chain entry.
func (d *Device) Extend(ctx context.Context, entry membership.Entry) error {
	_, err := d.Sign(wire.ExtendTarget(d.Pool), entry.Bytes()).Send(ctx)
	return err
}

// Change adds an entry to the relay's chain.
func (d *Device) Change(t testing.TB, change membership.Change) {
	t.Helper()
	d.Refresh(t)
	check(t, d.Extend(t.Context(), d.Draft(t, change)))
	if change.Action != membership.Remove || change.Subject.Key != d.Key() {
		d.Refresh(t)
	}
}

// Newcomer returns the device as the subject of a change or a claim.
func (d *Device) Newcomer() membership.Newcomer {
	return membership.Newcomer{Holder: d.Holder(), Name: string(d.Key().DeviceID())}
}

// Invite publishes an offer.
func (d *Device) Invite(t testing.TB) membership.Invitation {
	t.Helper()
	invitation := membership.NewInvitation(d.URL, d.Pool)
	_, err := d.Sign(wire.OfferTarget(d.Pool, invitation.Offer().Locator), nil).Send(t.Context())
	check(t, err)
	return invitation
}

// Claim takes an invitation, or asks how far it has come.
func (d *Device) Claim(ctx context.Context, invitation membership.Invitation) (ports.OfferStatus, error) {
	claim, err := invitation.Claim(d.Newcomer())
	if err != nil {
		return ports.OfferStatus{}, err
	}
	return sendForJSON[ports.OfferStatus](ctx, d.Sign(wire.ClaimTarget(invitation.Pool, invitation.Offer().Locator), claim))
}

// Claims lists the claims that wait for this owner.
func (d *Device) Claims(ctx context.Context) ([]ports.PendingClaim, error) {
	return sendForJSON[[]ports.PendingClaim](ctx, d.Sign(wire.ClaimsTarget(d.Pool), nil))
}

func sendForJSON[T any](ctx context.Context, request Request) (value T, err error) {
	response, err := request.Send(ctx)
	if err == nil {
		err = json.Unmarshal(response.Body, &value)
	}
	return value, err
}

// Enroll invites a new device to d's pool, and returns it as a member.
func (d *Device) Enroll(t testing.TB, role ports.MemberRole) *Device {
	t.Helper()
	invitation, joiner := d.Invite(t), d.Stranger()
	_, err := joiner.Claim(t.Context(), invitation)
	check(t, err)
	d.Change(t, membership.Change{Action: membership.Add, Subject: joiner.Newcomer(), Role: role, Offer: invitation.Offer().Locator})
	joiner.Refresh(t)
	return joiner
}

// Seal returns the device's next records, in the newest epoch that it has seen.
func (d *Device) Seal(t testing.TB, plaintexts ...string) [][]byte {
	t.Helper()
	key, held := d.keys.RecordKey(d.Chain.Epoch)
	if !held {
		t.Fatal(membership.ErrNoKey)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return ports.Map(plaintexts, func(plaintext string) []byte {
		sealed, err := envelope.Seal(d.Signer, key, envelope.Header{Pool: d.Pool, Time: d.Clock.Now(), Previous: d.previous}, []byte(plaintext))
		check(t, err)
		d.previous = sealed.ID
		return sealed.Bytes()
	})
}

// SealForget returns the device's next record, which forgets others.
func (d *Device) SealForget(t testing.TB, records ...[]byte) []byte {
	t.Helper()
	key, _ := d.keys.RecordKey(d.Chain.Epoch)
	d.mu.Lock()
	defer d.mu.Unlock()
	header := envelope.Header{Pool: d.Pool, Time: d.Clock.Now(), Previous: d.previous}
	for _, raw := range records {
		named, err := envelope.Parse(raw)
		check(t, err)
		header.Forgets = append(header.Forgets, named.ID)
	}
	sealed, err := envelope.Seal(d.Signer, key, header, []byte("forget"))
	check(t, err)
	d.previous = sealed.ID
	return sealed.Bytes()
}

// Await waits for news of the pool.
func (d *Device) Await(ctx context.Context, wait ports.Wait) (ports.Page, error) {
	return d.page(ctx, wire.AwaitTarget(d.Pool, wait))
}

// Open verifies and decrypts records.
func (d *Device) Open(t testing.TB, records [][]byte) []string {
	t.Helper()
	return ports.Map(records, func(raw []byte) string {
		record, err := envelope.Parse(raw)
		check(t, err)
		check(t, record.Verify())
		key, held := d.keys.RecordKey(record.Epoch)
		if !held {
			t.Fatal(membership.ErrNoKey)
		}
		plaintext, err := record.Open(key)
		check(t, err)
		return string(plaintext)
	})
}

// AppendRequest returns the request that appends records.
func (d *Device) AppendRequest(records ...[]byte) Request {
	return d.Sign(wire.AppendTarget(d.Pool), wire.AppendFrames(nil, records))
}

// Append sends records, and returns their sequences.
func (d *Device) Append(ctx context.Context, records ...[]byte) ([]ports.Seq, error) {
	response, err := d.AppendRequest(records...).Send(ctx)
	if err != nil {
		return nil, err
	}
	return wire.ParseSeqs(response.Body, len(records))
}

// Pull returns one page of records.
func (d *Device) Pull(ctx context.Context, after ports.Cursor) (ports.Page, error) {
	return d.page(ctx, wire.PullTarget(d.Pool, after))
}

// PullAll returns the whole log, once its running digest matches the relay's.
func (d *Device) PullAll(ctx context.Context) (records [][]byte, err error) {
	for cursor := (ports.Cursor{}); ; {
		page, err := d.Pull(ctx, cursor)
		if err != nil {
			return nil, err
		}
		for _, raw := range page.Items {
			record, err := envelope.Parse(raw)
			if err != nil {
				return nil, err
			}
			cursor = wire.Advance(cursor, record.ID)
		}
		if records = append(records, page.Items...); cursor == page.Heads.Log {
			return records, nil
		} else if len(page.Items) == 0 {
			return nil, wire.ErrLogMismatch
		}
	}
}

func (d *Device) page(ctx context.Context, target wire.Target) (ports.Page, error) {
	response, err := d.Sign(target, nil).Send(ctx)
	if err != nil {
		return ports.Page{}, err
	}
	return wire.ParsePage(response.Body)
}
