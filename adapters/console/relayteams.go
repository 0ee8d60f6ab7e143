package console

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarnmem/tarn/domain/move"
	"github.com/tarnmem/tarn/domain/oversight"
	"github.com/tarnmem/tarn/domain/pool"
	"github.com/tarnmem/tarn/ports"
)

const (
	maxLabelRunes = 200
	maxGrantDays  = 365
)

var errGrantForm = ports.NewError(ports.Invalid, "grant_invalid", "a grant's label has at most 200 characters, and it lasts from 1 to 365 days", "go back, and change it")

func (c Relay) teams(r *http.Request) (view, error) {
	filter := oversight.TeamFilter{Search: r.FormValue("q"), Shard: ports.ShardName(r.FormValue("shard"))}
	if err := readCursor(r, "after", &filter.After); err != nil {
		return view{}, err
	}
	if !isName(string(filter.Shard)) {
		return view{}, errCursor
	}
	page, err := c.View.Teams(r.Context(), filter)
	return view{Template: "teams", Title: "Teams", Section: "Teams", Data: struct {
		oversight.TeamFilter
		listing[ports.RoutedPool]
	}{filter, listing[ports.RoutedPool]{page.Rows, pagerTo(r, "after", page.Next)}}}, err
}

// isName keeps from a database what its text columns would refuse.
func isName(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

func poolInPath(r *http.Request) (ports.PoolID, error) {
	id, ok := ports.ParsePoolID(r.PathValue("pool"))
	if !ok {
		return id, errNoPage
	}
	return id, nil
}

func (c Relay) team(r *http.Request) (view, error) {
	id, err := poolInPath(r)
	if err != nil {
		return view{}, err
	}
	var at oversight.TeamCursors // one that is no number starts its list
	at.Members, _ = strconv.Atoi(r.FormValue("members"))
	at.History, _ = strconv.ParseInt(r.FormValue("history"), 10, 64)
	team, err := c.View.Team(r.Context(), id, at)
	shown := view{Template: "team", Title: cmp.Or(team.Label, shortPoolID(id)), Section: "Teams", Data: struct {
		oversight.Team
		MemberPager, HistoryPager pager
	}{team, pagerTo(r, "members", team.Members.Next), pagerTo(r, "history", team.History.Next)}}
	if team.Move != nil || team.Problem != nil {
		shown.Refresh = 2 * refreshLive
	}
	return shown, err
}

func (c Relay) startMove(r *http.Request) (outcome, error) {
	id, err := poolInPath(r)
	if err != nil {
		return outcome{}, err
	}
	started, err := c.Mover.Queue(r.Context(), move.Order{Pool: &id, Destination: ports.ShardName(r.PostFormValue("shard"))})
	return outcome{To: "moves", Notice: "Started " + started.ID.String() + "."}, err
}

type grantsPage struct {
	listing[oversight.Grant]
	Command string // that uses the grant just issued
}

func (c Relay) grants(r *http.Request) (view, error) { return c.grantsWith(r, "") }

func (c Relay) grantsWith(r *http.Request, command string) (view, error) {
	var last ports.PublicKey
	err := readCursor(r, "before", &last)
	var page oversight.Page[oversight.Grant, ports.PublicKey]
	if err == nil {
		page, err = c.View.Grants(r.Context(), last)
	}
	rows := listing[oversight.Grant]{page.Rows, pagerTo(r, "before", page.Next)}
	return view{Template: "grants", Title: "Grants", Section: "Grants", Data: grantsPage{rows, command}}, err
}

func (c Relay) issueGrant(r *http.Request) (outcome, error) {
	label := strings.TrimSpace(r.PostFormValue("label"))
	days, err := strconv.Atoi(r.PostFormValue("days"))
	if err != nil || days < 1 || days > maxGrantDays || utf8.RuneCountInString(label) > maxLabelRunes {
		return outcome{}, errGrantForm
	}
	secret, _, err := c.Grants.Issue(r.Context(), label, time.Duration(days)*24*time.Hour)
	if err != nil {
		return outcome{}, err
	}
	command := pool.CreateCommand(cmp.Or(c.PublicURL, r.Header.Get("Origin"), "URL"), secret)
	shown, _ := c.grantsWith(r, command) // the code is shown only now, with or without the list
	return outcome{Show: &shown}, nil
}

func (c Relay) revokeGrant(r *http.Request) (outcome, error) {
	id := pool.GrantID(r.PostFormValue("id"))
	return outcome{To: "grants", Notice: "Revoked " + string(id) + "."}, c.Grants.Revoke(r.Context(), id)
}
