package replication

import (
	"testing"
	"time"

	"github.com/tarnmem/tarn/domain/operator"
	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
	"github.com/tarnmem/tarn/schema"
	"github.com/tarnmem/tarn/test/relaytest"
)

func TestAnOperatorStillSeesARelayThatLostItsStandby(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	relay, ctx := relaytest.StartOn(t, urlOf(primary)), t.Context()
	owner, signIns := relay.Founder(t), operator.NewSignIns(relay.Shards, relay.Clock)
	token, err := relay.Grants.RotateOperator(ctx, func(wire.Grant) error { return nil })
	must(t, err)
	session, _, err := signIns.SignIn(ctx, token.Code())
	must(t, err)

	primary.set("synchronous_standby_names", "absent")
	view := oversight.Relay{Shards: relay.Shards, Histories: schema.History, Clock: relay.Clock}
	eventuallyFails(t, ports.ErrNoStandby, func() error {
		overview, err := view.Overview(ctx, time.Hour, time.Minute)
		must(t, err)
		return overview.Problem
	})
	must(t, signIns.Check(ctx, session))
	team, err := view.Team(ctx, owner.Pool, oversight.TeamCursors{})
	must(t, err)
	must(t, team.Problem)
	layout, err := view.Layout(ctx)
	must(t, err)
	wantError(t, layout.Shards[0].Problem, ports.ErrNoStandby)
}
