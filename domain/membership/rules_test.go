package membership

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

// The reasons for a refusal, by a few of their words.
const (
	allowed     = ""
	notEntitled = "signer may not"
	wrongParts  = "parts that its action needs"
	wrongRole   = "cannot give that role"
	knownKey    = "cannot enter the pool twice"
	poolFull    = "1,000 devices"
	spentOffer  = "no unused invitation"
	noChange    = "no member, or has that role"
	lastOwner   = "last owner"
	wrongWraps  = "wrap the key for exactly"
	notNext     = "does not follow"
	otherPool   = "another pool"
)

func (m *team) expect(e Entry, reason string) {
	m.t.Helper()
	before := m.Clone()
	_, err := m.Extend(e.Bytes())
	if (err == nil) != (reason == allowed) || err != nil && !strings.Contains(err.Error(), reason) {
		m.t.Errorf("got %v, want %q", err, reason)
	}
	if err != nil && !reflect.DeepEqual(before, m.Chain) {
		m.t.Error("a refused entry changed the chain")
	}
}

func TestWhoMayDoWhat(t *testing.T) {
	base := staffed(t).do("founder", add("subject", ports.Writer))
	owners := []name{"founder", "owner"}
	for action, c := range map[string]struct {
		change   Change
		entitled []name
	}{
		"add":                 {add("new", ports.Reader), owners},
		"change a role":       {changeRole("subject", ports.Owner), owners},
		"remove":              {remove("subject"), []name{"founder", "owner", "subject"}},
		"rotate":              {rotate, []name{"founder", "owner", "writer", "subject"}},
		"make a recovery key": {rotate.withRecovery("second"), owners},
		"recover":             {recoverAs("new"), []name{"recovery"}},
		"found again":         {Change{Action: Genesis, Subject: name("stranger").newcomer(), Role: ports.Owner}, nil},
	} {
		for _, signer := range []name{"founder", "owner", "writer", "reader", "subject", "former", "stranger", "recovery"} {
			t.Run(string(signer)+" tries to "+action, func(t *testing.T) {
				m, reason := base.fork(t), notEntitled
				if slices.Contains(c.entitled, signer) {
					reason = allowed
				} else if c.change.Action == Genesis {
					reason = otherPool
				}
				if _, err := m.Draft(signer.identity(), m.keys("founder"), now, c.change); (err == nil) != (reason == allowed) {
					t.Errorf("drafting gives %v", err)
				}
				m.expect(m.forge(signer, c.change, nil), reason)
			})
		}
	}
}

func TestRules(t *testing.T) {
	base := staffed(t)
	toggle := func(part parts) func(*Entry) { return func(e *Entry) { e.parts ^= part } }
	soleOwner := func(m *team) { m.do("founder", remove("owner")) }
	recovered := func(m *team) { m.do("recovery", recoverAs("rescuer")) }
	for rule, c := range map[string]struct {
		before func(*team)
		signer name
		change Change
		edit   func(*Entry)
		reason string
	}{
		"another pool":     {nil, "owner", rotate, func(e *Entry) { e.Pool[0]++ }, otherPool},
		"a skipped number": {nil, "owner", rotate, func(e *Entry) { e.Number++ }, notNext},
		"another previous": {nil, "owner", rotate, func(e *Entry) { e.Previous[0]++ }, notNext},

		"add a member":            {nil, "owner", add("writer", ports.Reader), nil, knownKey},
		"add a removed key":       {nil, "owner", add("former", ports.Reader), nil, knownKey},
		"add the recovery key":    {nil, "owner", add("recovery", ports.Reader), nil, knownKey},
		"add as removed":          {nil, "owner", add("new", ports.Removed), nil, wrongRole},
		"add with a used offer":   {nil, "owner", add("new", ports.Reader), func(e *Entry) { e.Offer = add("former", "").Offer }, spentOffer},
		"add with no offer":       {nil, "owner", add("new", ports.Reader), func(e *Entry) { e.Offer = ports.PublicKey{} }, spentOffer},
		"add with no wrap":        {nil, "owner", add("new", ports.Reader), func(e *Entry) { e.wraps = nil }, wrongWraps},
		"add with a new epoch":    {nil, "owner", add("new", ports.Reader), toggle(hasEpoch), wrongParts},
		"add and rename the pool": {nil, "owner", add("new", ports.Reader), toggle(hasPoolName), wrongParts},

		"give the same role":          {nil, "owner", changeRole("writer", ports.Writer), nil, noChange},
		"give a stranger a role":      {nil, "owner", changeRole("stranger", ports.Writer), nil, noChange},
		"bring a removed key back":    {nil, "owner", changeRole("former", ports.Writer), nil, noChange},
		"remove by changing the role": {nil, "owner", changeRole("writer", ports.Removed), nil, wrongRole},
		"promote oneself":             {nil, "writer", changeRole("writer", ports.Owner), nil, notEntitled},
		"promote with a manifest":     {nil, "owner", changeRole("reader", ports.Writer), toggle(hasManifest), wrongParts},
		"silence with no manifest":    {nil, "owner", changeRole("writer", ports.Reader), func(e *Entry) { e.parts = hasSubject }, wrongParts},
		"unseat with no manifest":     {nil, "founder", changeRole("owner", ports.Writer), func(e *Entry) { e.parts = hasSubject }, wrongParts},
		"step down":                   {nil, "owner", changeRole("owner", ports.Reader), nil, allowed},
		"step down as the last owner": {soleOwner, "founder", changeRole("founder", ports.Writer), nil, lastOwner},

		"remove twice":              {nil, "owner", remove("former"), nil, noChange},
		"remove and keep a reader":  {nil, "owner", remove("reader"), func(e *Entry) { e.Role = ports.Writer }, wrongRole},
		"remove with no new epoch":  {nil, "owner", remove("reader"), func(e *Entry) { e.parts &^= hasEpoch }, wrongParts},
		"remove with no manifest":   {nil, "owner", remove("writer"), func(e *Entry) { e.parts &^= hasManifest }, wrongParts},
		"remove and wrap for it":    {nil, "owner", remove("reader"), func(e *Entry) { e.wraps = append(e.wraps, wrap{e.Subject, e.wraps[0].sealed}) }, wrongWraps},
		"leave as a reader":         {nil, "reader", remove("reader"), nil, allowed},
		"leave as a stranger":       {nil, "stranger", remove("stranger"), nil, noChange},
		"leave as the last owner":   {soleOwner, "founder", remove("founder"), nil, lastOwner},
		"leave and choose the key":  {nil, "writer", remove("writer"), func(e *Entry) { e.parts |= hasEpoch }, wrongParts},
		"leave and choose recovery": {nil, "founder", remove("founder"), func(e *Entry) { e.parts |= hasRecovery }, wrongParts},

		"rotate past a member":         {nil, "writer", rotate, func(e *Entry) { e.wraps = e.wraps[1:] }, wrongWraps},
		"rotate past the recovery key": {nil, "writer", rotate, func(e *Entry) { e.wraps = e.wraps[:len(e.wraps)-1] }, wrongWraps},
		"rotate in another order":      {nil, "writer", rotate, func(e *Entry) { slices.Reverse(e.wraps) }, wrongWraps},
		"rotate with a subject":        {nil, "writer", rotate, func(e *Entry) { e.parts, e.Role = e.parts|hasSubject, ports.Owner }, wrongParts},

		"keep the key of a removed maker":   {nil, "owner", remove("founder"), func(e *Entry) { e.parts &^= hasRecovery }, wrongParts},
		"keep the key of a demoted maker":   {nil, "owner", changeRole("founder", ports.Writer), func(e *Entry) { e.parts &^= hasRecovery }, wrongParts},
		"keep the key of a removed user":    {recovered, "founder", remove("rescuer"), func(e *Entry) { e.parts &^= hasRecovery }, wrongParts},
		"replace the key without cause":     {nil, "founder", remove("owner"), func(e *Entry) { e.parts |= hasRecovery }, wrongParts},
		"replace the key with itself":       {nil, "owner", remove("founder").withRecovery("recovery"), nil, knownKey},
		"replace the key with a device's":   {nil, "owner", rotate.withRecovery("former"), nil, knownKey},
		"recover with a replaced key":       {func(m *team) { m.do("owner", rotate.withRecovery("second")) }, "recovery", recoverAs("new"), nil, notEntitled},
		"recover with its replacement":      {func(m *team) { m.do("owner", remove("founder").withRecovery("second")) }, "second", recoverAs("new"), nil, allowed},
		"recover after its maker left":      {func(m *team) { m.do("founder", remove("founder")) }, "recovery", recoverAs("new"), nil, notEntitled},
		"recover after its user left":       {func(m *team) { recovered(m); m.do("rescuer", remove("rescuer")) }, "recovery", recoverAs("new"), nil, notEntitled},
		"recover after another owner left":  {func(m *team) { m.do("owner", remove("owner")) }, "recovery", recoverAs("new"), nil, allowed},
		"recover a reader into an owner":    {nil, "recovery", recoverAs("reader"), nil, allowed},
		"recover an owner":                  {nil, "recovery", recoverAs("owner"), nil, noChange},
		"recover a removed key":             {nil, "recovery", recoverAs("former"), nil, noChange},
		"recover into less than an owner":   {nil, "recovery", recoverAs("new"), func(e *Entry) { e.Role = ports.Writer }, wrongRole},
		"recover the recovery key as owner": {nil, "recovery", recoverAs("recovery"), nil, knownKey},
	} {
		t.Run(rule, func(t *testing.T) {
			m := base.fork(t)
			if c.before != nil {
				c.before(m)
			}
			m.expect(m.forge(c.signer, c.change, c.edit), c.reason)
		})
	}
}

func TestGenesisRules(t *testing.T) {
	for rule, c := range map[string]struct {
		edit   func(*Entry)
		reason string
	}{
		"as it is":              {func(*Entry) {}, allowed},
		"for another device":    {func(e *Entry) { e.Subject[0]++ }, notEntitled},
		"naming a pool":         {func(e *Entry) { e.Pool[0]++ }, notEntitled},
		"with a predecessor":    {func(e *Entry) { e.Previous[0]++ }, notNext},
		"with no owner":         {func(e *Entry) { e.Role = ports.Writer }, wrongRole},
		"with no recovery key":  {func(e *Entry) { e.parts &^= hasRecovery }, wrongParts},
		"with one key for both": {func(e *Entry) { e.recovery.Key = e.Subject }, knownKey},
		"with no recovery wrap": {func(e *Entry) { e.wraps = e.wraps[:1] }, wrongWraps},
	} {
		t.Run(rule, func(t *testing.T) {
			m := founded(t)
			genesis := m.entries[0]
			c.edit(&genesis)
			genesis = m.signed("founder", genesis)
			m.Chain = NewChain(genesis.PoolID())
			m.expect(genesis, c.reason)
		})
	}
}

func TestAFullPoolTakesNobodyAndStillRotates(t *testing.T) {
	m := founded(t)
	for i := 1; i < wire.MaxDevices; i++ {
		key := ports.PublicKey{byte(i), byte(i >> 8)}
		m.places[key] = len(m.members)
		m.members = append(m.members, Member{Holder: Holder{key, m.members[0].BoxKey}, Role: ports.Reader})
	}
	m.expect(m.forge("founder", add("new", ports.Reader), nil), poolFull)
	m.expect(m.forge("founder", rotate, nil), allowed)
	m.expect(m.forge("founder", Change{Action: Remove, Subject: Newcomer{Holder: m.members[1].Holder}, Role: ports.Removed}, nil), allowed)
	m.expect(m.forge("founder", add("new", ports.Reader), nil), allowed)
}

func TestManifestsMarkTheEndOfEachRight(t *testing.T) {
	m := staffed(t)
	for _, step := range []struct {
		change          Change
		writing, owning []ports.RecordID
	}{
		{changeRole("owner", ports.Writer, ports.RecordID{1}), nil, []ports.RecordID{{1}}},
		{changeRole("owner", ports.Reader, ports.RecordID{2}), []ports.RecordID{{2}}, []ports.RecordID{{1}}},
		{changeRole("owner", ports.Owner), []ports.RecordID{{2}}, []ports.RecordID{{1}}},
		{changeRole("owner", ports.Reader, ports.RecordID{3}), []ports.RecordID{{3}}, []ports.RecordID{{3}}},
		{remove("owner", ports.RecordID{4}), []ports.RecordID{{3}}, []ports.RecordID{{3}}},
	} {
		member, _ := m.do("founder", step.change).Member(name("owner").key())
		if member.Role != step.change.Role || !slices.Equal(member.Manifest, step.writing) || !slices.Equal(member.OwnerManifest, step.owning) {
			t.Fatalf("as %s: %v and %v", member.Role, member.Manifest, member.OwnerManifest)
		}
	}
}

func TestLeavingMakesARotationDue(t *testing.T) {
	m := staffed(t)
	epoch := m.Epoch
	if m.do("reader", remove("reader")).do("owner", add("new", ports.Reader)); !m.RotationDue || m.Epoch != epoch {
		t.Error("leaving must leave the epoch, and make a rotation due")
	}
	if m.do("writer", rotate); m.RotationDue || m.Epoch != m.Head.Hash {
		t.Error("the rotation began no epoch")
	}
}

func TestEveryByteOfAnEntryIsSigned(t *testing.T) {
	raw := founded(t).draft("founder", add("new", ports.Reader)).Bytes()
	for i := range raw {
		altered := bytes.Clone(raw)
		altered[i] ^= 1
		if _, err := ParseEntry(altered); err == nil {
			t.Errorf("byte %d can change unnoticed", i)
		}
	}
}

// The fuzzer's bytes get a true signature, or none would reach the rules.
func FuzzEntry(f *testing.F) {
	m, signer := staffed(f), name("owner").identity().Signer
	for _, change := range []Change{rotate, add("new", ports.Reader), changeRole("writer", ports.Reader, ports.RecordID{1}), remove("founder"), remove("owner")} {
		raw := m.forge("owner", change, nil).Bytes()
		f.Add(raw[:len(raw)-ed25519.SignatureSize])
	}
	f.Fuzz(func(t *testing.T, unsigned []byte) {
		raw := slices.Concat(unsigned, wire.Sign(signer, entryLabel, unsigned))
		e, err := ParseEntry(raw)
		if err != nil {
			if !errors.Is(err, wire.ErrMalformed) && !errors.Is(err, ErrEntryRefused) {
				t.Fatal(err)
			}
			return
		}
		if again, err := e.sign(signer); err != nil || !bytes.Equal(again.Bytes(), raw) {
			t.Fatal("the entry has a second encoding", err)
		}
		// Each fuzzing process has a pool of its own.
		e.Pool, e.Previous = m.Pool, m.Head.Hash
		if chain := m.Clone(); chain.Apply(e) == nil {
			if former, _ := chain.Member(name("former").key()); chain.count(isOwner) == 0 || former.Role != ports.Removed {
				t.Fatal("the pool lost its owners, or a removed key returned")
			}
			if OpenKeyring(name("reader").identity(), append(slices.Clip(m.entries), e)).PoolName != "the team" {
				t.Fatal("the entry cost a member its history")
			}
		}
	})
}
