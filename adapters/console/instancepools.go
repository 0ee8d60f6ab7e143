package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/tarnmem/tarn/domain/replica"
	"github.com/tarnmem/tarn/ports"
)

// relayPatience ends a wait for a relay while the browser still listens.
const relayPatience = 20 * time.Second

var errRelaySlow = ports.NewError(ports.Unavailable, "relay_unreachable", "the relay does not answer", "try again when it does")

func (c Instance) pools(r *http.Request) (view, error) {
	pools, err := c.sharing(r.Context())
	return view{Template: "pools", Title: "Pools", Section: "Pools", Data: pools, Refresh: 5}, err
}

func (c Instance) pool(r *http.Request) (view, error) { return c.showPool(r, "") }

func (c Instance) showPool(r *http.Request, joinCommand string) (_ view, err error) {
	page := struct {
		replica.Summary
		Sharing     sharing
		Peers       []ports.Peer
		Invites     []replica.OpenInvitation
		JoinCommand string
	}{JoinCommand: joinCommand}
	if page.Summary, page.Peers, err = replica.Members(r.Context(), c.Device.Store, r.PathValue("pool")); err != nil {
		return view{}, err
	}
	if page.Invites, err = c.Device.Invitations(r.Context(), page.Pool); err != nil {
		return view{}, err
	}
	page.Sharing, err = c.sharing(r.Context())
	shown := view{Template: "pool", Title: page.Name, Section: "Pools", Data: page}
	if joinCommand == "" { // which only a POST shows
		shown.Refresh = 5
	}
	return shown, err
}

func chosenRole(r *http.Request, others ...ports.MemberRole) (ports.MemberRole, error) {
	role := ports.MemberRole(r.PostFormValue("role"))
	if !slices.Contains(append(offeredRoles(), others...), role) {
		return "", ports.ErrUsage.Withf("there is no role %.40q", role).WithHint("choose owner, writer or reader")
	}
	return role, nil
}

func offeredRoles() []ports.MemberRole {
	return []ports.MemberRole{ports.Writer, ports.Reader, ports.Owner}
}

func askRelay(r *http.Request, ask func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(r.Context(), relayPatience)
	defer cancel()
	err := ask(ctx)
	if err != nil && ctx.Err() != nil {
		return errRelaySlow
	}
	return err
}

func (c Instance) invite(r *http.Request) (outcome, error) {
	role, err := chosenRole(r)
	if err != nil {
		return outcome{}, err
	}
	var invitation replica.Invitation
	if err := askRelay(r, func(ctx context.Context) (err error) {
		invitation, err = c.Device.Invite(ctx, r.PathValue("pool"), role)
		return err
	}); err != nil {
		return outcome{}, err
	}
	shown, err := c.showPool(r, invitation.JoinCommand("pool"))
	return outcome{Show: &shown}, err
}

func (c Instance) revoke(r *http.Request) (done outcome, _ error) {
	ctx, cancel := context.WithTimeout(r.Context(), relayPatience)
	defer cancel()
	revoked, err := c.Device.Revoke(ctx, r.PathValue("pool"), r.PostFormValue("invitation"))
	done = outcome{To: "pools/" + revoked.Pool.String(), Notice: "The invitation is revoked. Its code lets nobody in."}
	if !revoked.Told {
		done.Notice += " A device that has used it waits until the relay answers again."
	}
	return done, err
}

func (c Instance) setRole(r *http.Request) (done outcome, _ error) {
	role, err := chosenRole(r, ports.Removed)
	if err != nil {
		return done, err
	}
	done.Notice = "The device has its new role."
	if role == ports.Removed {
		done.Notice = "The device is removed. It keeps what it has read, and gets nothing new."
	}
	err = askRelay(r, func(ctx context.Context) error {
		pool, _, err := c.Device.SetRole(ctx, r.PathValue("pool"), r.PostFormValue("device"), role)
		if err != nil {
			return err
		}
		done.To = "pools/" + pool.Pool.String()
		unexported, err := replica.Unexported(ctx, c.Device.Store, c.Device.Keys, pool.Pool)
		if unexported {
			done.Notice += " The pool's recovery key is on this device only; Health says how to export it."
		}
		return err
	})
	return done, err
}
