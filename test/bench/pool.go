package main

import (
	"crypto/ed25519"
	"fmt"
	"hash/maphash"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const plaintextBytes = 1024

// A pool is the devices' side of one pool: its keys and its chain. It can be
// created on any number of relays.
type pool struct {
	id      ports.PoolID
	owner   membership.Identity
	genesis membership.Entry
	writers []*writer
	key     envelope.Key
	clock   time.Time // of the newest record sealed
}

// A writer is a device, with what it takes to enroll it.
type writer struct {
	signer   ed25519.PrivateKey
	locator  ports.PublicKey
	claim    []byte
	entry    membership.Entry
	previous ports.RecordID
}

func newPool(writers int) (*pool, error) {
	owner, recovery := membership.NewIdentity(membership.NewSecret()), membership.NewIdentity(membership.NewSecret())
	genesis, err := membership.Found(owner, "bench", "owner", recovery.Holder(), time.Now())
	if err != nil {
		return nil, err
	}
	p := &pool{id: genesis.PoolID(), owner: owner, genesis: genesis, clock: time.Now()}
	chain := membership.NewChain(p.id)
	if err := chain.Apply(genesis); err != nil {
		return nil, err
	}
	keys := membership.OpenKeyring(owner, []membership.Entry{genesis})
	p.key, _ = keys.RecordKey(chain.Epoch)

	for i := range writers {
		identity := membership.NewIdentity(membership.NewSecret())
		newcomer := membership.Newcomer{Holder: identity.Holder(), Name: fmt.Sprint("writer ", i)}
		invitation := membership.NewInvitation("", p.id)
		w := &writer{signer: identity.Signer, locator: invitation.Offer().Locator}
		if w.claim, err = invitation.Claim(newcomer); err != nil {
			return nil, err
		}
		change := membership.Change{Action: membership.Add, Subject: newcomer, Role: ports.Writer, Offer: w.locator}
		if w.entry, err = chain.Draft(owner, keys, time.Now(), change); err != nil {
			return nil, err
		}
		if err := chain.Apply(w.entry); err != nil {
			return nil, err
		}
		p.writers = append(p.writers, w)
	}
	return p, nil
}

// A batch is the records of one request.
type batch struct {
	body    []byte // their frames
	records []record
}

type record struct {
	id          ports.RecordID
	envelope    []byte // within the batch's body
	fingerprint fingerprint
}

// A fingerprint stands for an envelope's bytes.
type fingerprint uint64

var fingerprintSeed = maphash.MakeSeed()

func fingerprintOf(envelope []byte) fingerprint {
	return fingerprint(maphash.Bytes(fingerprintSeed, envelope))
}

// A shape is how many clients write at once, and how many records a request.
type shape struct{ clients, batch int }

// seal returns each client's next requests. Records are in the order of their
// time, as those of devices that write at once are.
func (p *pool) seal(s shape, requests int) ([][]batch, error) {
	start := p.clock
	if now := time.Now(); now.After(start) {
		start = now
	}
	p.clock = start.Add(time.Duration(requests*s.batch) * time.Millisecond)

	supply := make([][]batch, s.clients)
	var group errgroup.Group
	for c := range supply {
		supply[c] = make([]batch, requests)
		group.Go(func() (err error) {
			for i := 0; i < requests && err == nil; i++ {
				supply[c][i], err = p.sealBatch(p.writers[c], s.batch, start.Add(time.Duration(i*s.batch)*time.Millisecond))
			}
			return err
		})
	}
	return supply, group.Wait()
}

func (p *pool) sealBatch(w *writer, size int, start time.Time) (batch, error) {
	var plaintext [plaintextBytes]byte
	b := batch{
		body:    make([]byte, 0, size*(wire.FrameOverhead+envelope.Overhead+plaintextBytes)),
		records: make([]record, size),
	}
	for i := range b.records {
		header := envelope.Header{Pool: p.id, Time: start.Add(time.Duration(i+1) * time.Millisecond), Previous: w.previous}
		sealed, err := envelope.Seal(w.signer, p.key, header, plaintext[:])
		if err != nil {
			return batch{}, err
		}
		w.previous = sealed.ID
		b.body = wire.AppendFrames(b.body, [][]byte{sealed.Bytes()})
		b.records[i] = record{sealed.ID, b.body[len(b.body)-len(sealed.Bytes()):], fingerprintOf(sealed.Bytes())}
	}
	return b, nil
}
