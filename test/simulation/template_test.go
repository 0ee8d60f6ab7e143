package simulation

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/envelope"
	"github.com/tarnmem/tarn/domain/membership"
	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/nonce"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// poolSize is how many records a pool begins with.
type poolSize ports.Seq

const (
	smallPool poolSize = 5
	largePool poolSize = 1100 // takes more than one transaction to copy, or to delete

	// More changes than one transaction copies.
	firstOffers = 17
	newcomers   = 8
)

// template is a relay at rest, with both pools on control. Its keys are fixed, so
// its devices' buckets are too: the first on east, and the others on control.
type template struct {
	files       map[ports.ShardName][]byte
	incarnation ports.Incarnation
	token       wire.Grant
	devices     []membership.Identity // the first owns both pools
	buckets     []ports.Bucket
	pools       map[poolSize]*subject
}

// subject is a pool, and what its devices need to write to it.
type subject struct {
	id      ports.PoolID
	key     envelope.Key
	head    ports.Cursor
	entries []membership.Entry // the chain as it is to be, of which the devices' part is stored
}

var built struct {
	sync.Mutex
	*template
}

func theTemplate(t *testing.T) *template {
	built.Lock()
	defer built.Unlock()
	if built.template == nil {
		built.template = buildTemplate(t)
	}
	return built.template
}

func identity(n int) membership.Identity { return membership.NewIdentity(membership.Secret{byte(n)}) }

func buildTemplate(t *testing.T) *template {
	w, ctx := openWorld(t, scratchDir(t), nil), t.Context()
	p := w.relay(direct)
	w.template = &template{files: map[ports.ShardName][]byte{}, incarnation: p.relay.Incarnation(), pools: map[poolSize]*subject{}}
	for n := range 3 {
		w.devices = append(w.devices, identity(n))
		w.buckets = append(w.buckets, nonce.BucketOf(identity(n).Key()))
	}
	w.must(pool.NewGrants(p.shards.Control(), clock).EnsureOperator(ctx, func(token wire.Grant) error {
		w.token = token
		return nil
	}))
	for _, size := range []poolSize{smallPool, largePool} {
		w.pools[size] = w.found(p, size)
	}
	w.must(p.shards.Register(ctx, shardNames))
	w.carry(p, bucketOrder("east", w.buckets[0]))
	for name, db := range w.databases {
		w.must(db.Close())
		w.shrink(name)
		file, err := os.ReadFile(w.path(name))
		w.must(err)
		w.files[name] = file
	}
	return w.template
}

// shrink makes a seed cheap, with small pages and without the thousands of buckets
// that no device uses. Bucket 0 shows that the relay is born.
func (w *world) shrink(shard ports.ShardName) {
	db := w.raw(shard)
	for _, table := range []string{"bucket_routes", "buckets"} {
		_, err := db.Exec("DELETE FROM "+table+" WHERE bucket NOT IN (0, $1, $2, $3)", w.buckets[0], w.buckets[1], w.buckets[2])
		w.must(err)
	}
	_, err := db.Exec("PRAGMA journal_mode = DELETE; PRAGMA page_size = 4096; VACUUM; PRAGMA journal_mode = WAL")
	w.must(errors.Join(err, db.Close()))
}

func (w *world) genesis() membership.Entry {
	genesis, err := membership.Found(w.devices[0], "team", "founder", identity(255).Holder(), time.Now())
	w.must(err)
	return genesis
}

func (w *world) create(p *process, genesis membership.Entry, grant wire.Grant) error {
	body, _ := json.Marshal(grant.Authorize(genesis.PoolID(), genesis.Bytes())) // bytes always encode
	return p.relay.Create(w.t.Context(), w.sign(w.devices[0].Signer, wire.CreateTarget(), body, time.Now()).open())
}

func (w *world) found(p *process, size poolSize) *subject {
	ctx, owner, genesis := w.t.Context(), w.devices[0], w.genesis()
	w.must(w.create(p, genesis, w.token))
	s := &subject{id: genesis.PoolID(), entries: []membership.Entry{genesis}}
	chain, keys := membership.NewChain(s.id), membership.OpenKeyring(owner, s.entries)
	w.must(chain.Apply(genesis))
	s.key, _ = keys.RecordKey(chain.Epoch)
	for n := 1; n < len(w.devices)+newcomers; n++ {
		entry, err := chain.Draft(owner, keys, time.Now(), membership.Change{
			Action: membership.Add, Subject: membership.Newcomer{Holder: identity(n).Holder(), Name: "device"}, Role: ports.Writer, Offer: locator(n),
		})
		w.must(err)
		w.must(chain.Apply(entry))
		if s.entries = append(s.entries, entry); n < len(w.devices) {
			w.must(p.relay.Extend(ctx, s.id, w.sign(owner.Signer, wire.ExtendTarget(s.id), entry.Bytes(), time.Now()).open()))
		}
	}
	for n := range firstOffers {
		_, err := p.relay.Offer(ctx, s.id, locator(n), w.sign(owner.Signer, wire.OfferTarget(s.id, locator(n)), nil, time.Now()).open())
		w.must(err)
	}
	log := ports.LogAppend{Pool: s.id}
	for seq := range ports.Seq(size) {
		id := ports.RecordID(ports.HashOf("record", s.id[:], fmt.Append(nil, seq)))
		s.head = wire.Advance(s.head, id)
		log.Records = append(log.Records, ports.Record{Cursor: s.head, ID: id, Envelope: firstEnvelope(seq + 1)})
	}
	w.must(w.databases[ports.ControlShard].Batches().Commit(ctx, ports.BatchQuery{}, func(ports.BatchView) (ports.BatchChange, error) {
		return ports.BatchChange{Appends: []ports.LogAppend{log}}, nil
	}))
	return s
}

func firstEnvelope(seq ports.Seq) []byte { return fmt.Append(nil, "record ", seq) }

func locator(n int) ports.PublicKey { return ports.PublicKey{1, byte(n >> 8), byte(n)} }

func bucketOrder(to ports.ShardName, buckets ...ports.Bucket) move.Order {
	order := move.Order{Destination: to}
	for _, bucket := range buckets {
		order.Buckets.Add(bucket)
	}
	return order
}

func (w *world) poolOrder(to ports.ShardName) move.Order {
	return move.Order{Pool: &w.pool.id, Destination: to}
}

func (w *world) begin(p *process, order move.Order) ports.MoveID {
	w.t.Helper()
	started, err := p.Start(w.t.Context(), order, "")
	w.must(err)
	return started.ID
}

func (w *world) carry(p *process, order move.Order) {
	w.t.Helper()
	_, err := p.Run(w.t.Context(), w.begin(p, order), quietly)
	w.must(err)
}

// signed is a request that can be sent any number of times.
type signed struct {
	target  wire.Target
	headers wire.Headers
	body    []byte
}

func (w *world) sign(key ed25519.PrivateKey, target wire.Target, body []byte, at time.Time) signed {
	return signed{target, wire.SignRequest(key, target, body, w.incarnation, at), body}
}

func (s signed) open() pool.Request {
	return pool.Request{Target: s.target, Headers: s.headers, Size: int64(len(s.body)), Body: bytes.NewReader(s.body)}
}
