package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/ports"
)

type grantCommand struct {
	Issue  grantIssueCommand  `cmd:"" creates:"yes" help:"Make a code that creates one pool."`
	List   grantListCommand   `cmd:"" help:"List the grants, without their codes."`
	Revoke grantRevokeCommand `cmd:"" help:"Make an unused grant, or the operator token, worthless."`
}

type grantIssueCommand struct {
	Label    string        `placeholder:"TEXT" help:"What the relay's operator calls the pool."`
	Lifetime time.Duration `default:"168h" help:"How long the grant is good, such as 30m or 720h."`
}

func (c *grantIssueCommand) Validate() error {
	if c.Lifetime <= 0 {
		return ports.ErrUsage.Withf("--lifetime must be above zero")
	}
	return nil
}

type grantView struct {
	ID        pool.GrantID    `json:"id"`
	Code      string          `json:"code,omitempty"`
	State     pool.GrantState `json:"state"`
	Operator  bool            `json:"operator"`
	Label     string          `json:"label"`
	IssuedAt  time.Time       `json:"issued_at"`
	ExpiresAt time.Time       `json:"expires_at,omitzero"`
	Pool      *ports.PoolID   `json:"pool,omitempty"`
}

func viewGrant(grant ports.Grant, now time.Time) grantView {
	view := grantView{
		ID: pool.GrantIDOf(grant.Key), State: pool.StateOf(grant, now), Operator: grant.Operator,
		Label: grant.Label, IssuedAt: grant.IssuedAt, Pool: grant.Pool,
	}
	if !grant.Operator {
		view.ExpiresAt = grant.ExpiresAt
	}
	return view
}

func (c *grantIssueCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, grants *pool.Grants) error {
	secret, grant, err := grants.Issue(ctx, c.Label, c.Lifetime)
	if err != nil {
		return err
	}
	view := viewGrant(grant, grant.IssuedAt)
	view.Code = secret.Code()
	return terminal.print(view, func(p *page) {
		p.linef("Grant %s creates one pool, until %s.", view.ID, grant.ExpiresAt.Local().Format(time.DateTime))
		p.linef("It is for the relay in %s.", config.Database.Relay.Control.URL)
		p.next("Its holder runs:", pool.CreateCommand(cmp.Or(config.Relay.PublicURL, "URL"), secret))
	})
}

type grantListCommand struct{}

func (grantListCommand) Run(ctx context.Context, terminal *Terminal, grants *pool.Grants, clock ports.Clock) error {
	all, err := grants.List(ctx)
	if err != nil {
		return err
	}
	views := ports.Map(all, func(grant ports.Grant) grantView { return viewGrant(grant, clock.Now()) })
	return terminal.print(map[string][]grantView{"grants": views}, func(p *page) {
		if len(views) == 0 {
			p.linef("There are no grants.")
			p.next("To let someone create a pool:", "tarn grant issue")
			return
		}
		p.row("ID", "STATE", "LABEL", "EXPIRES", "POOL")
		for _, view := range views {
			expires, created := "never", "-"
			if !view.Operator {
				expires = view.ExpiresAt.Local().Format(time.DateTime)
			}
			if view.Pool != nil {
				created = view.Pool.String()
			}
			p.row(view.ID, view.State, cmp.Or(view.Label, "-"), expires, created)
		}
	})
}

type grantRevokeCommand struct {
	ID pool.GrantID `arg:"" help:"The ID that tarn grant list shows."`
}

func (c *grantRevokeCommand) Run(ctx context.Context, terminal *Terminal, grants *pool.Grants) error {
	if err := grants.Revoke(ctx, c.ID); err != nil {
		return err
	}
	return terminal.print(map[string]string{"id": string(c.ID), "state": string(pool.GrantRevoked)}, func(p *page) {
		p.linef("Revoked %s.", c.ID)
	})
}
