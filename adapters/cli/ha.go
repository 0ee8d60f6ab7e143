package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tarnmem/tarn/domain/ha"
	"github.com/tarnmem/tarn/ports"
)

type haCommand struct {
	Init   haInitCommand   `cmd:"" help:"Write the Patroni and etcd configuration of a new PostgreSQL cluster."`
	Status haStatusCommand `cmd:"" help:"Show each database's leader, timeline and standbys."`
	Check  haCheckCommand  `cmd:"" help:"Find what would make a failover lose writes, or not happen. Changes nothing."`
	Accept haAcceptCommand `cmd:"" help:"Write to a restored or rebuilt cluster again."`
}

type haInitCommand struct {
	Dir          string   `arg:"" type:"path" help:"A new folder for the files."`
	Node         []string `required:"" placeholder:"NAME=IP" help:"A machine of the cluster. Give three or more."`
	BinDir       string   `required:"" placeholder:"DIR" help:"PostgreSQL's programs on the nodes, such as /usr/lib/postgresql/18/bin."`
	DataDir      string   `default:"/var/lib/postgresql" help:"A folder on the nodes, under which PostgreSQL and etcd keep their data."`
	Name         string   `default:"tarn" help:"The cluster's name."`
	Etcd3        bool     `name:"etcd3" help:"Use etcd's v3 API. Only for Patroni 3.0.3 and later: earlier ones lose writes on it."`
	PostgresPort uint16   `default:"5432" help:"PostgreSQL's port."`
	PatroniPort  uint16   `default:"8008" help:"The port of Patroni's REST API."`
	EtcdPort     uint16   `default:"2379" help:"etcd's port for clients."`
	EtcdPeerPort uint16   `default:"2380" help:"etcd's port for its peers."`
}

type haNodeFiles struct {
	Name    string `json:"name"`
	Patroni string `json:"patroni"`
	Etcd    string `json:"etcd"`
}

func (c *haInitCommand) Run(terminal *Terminal, files ports.PatroniFiles) error {
	nodes, err := ha.ParseNodes(c.Node)
	if err != nil {
		return err
	}
	plan := ports.ClusterPlan{
		Name: c.Name, Nodes: nodes, BinDir: c.BinDir, DataDir: c.DataDir, EtcdAPI: ports.EtcdV2,
		PostgresPort: c.PostgresPort, PatroniPort: c.PatroniPort, EtcdPort: c.EtcdPort, EtcdPeerPort: c.EtcdPeerPort,
	}
	if c.Etcd3 {
		plan.EtcdAPI = ports.EtcdV3
	}
	if err := ha.CheckPlan(plan); err != nil {
		return err
	}
	written := struct {
		URL    ports.DatabaseURL `json:"url"`
		Config string            `json:"config"`
		Nodes  []haNodeFiles     `json:"nodes"`
	}{Config: filepath.Join(c.Dir, "config.json"), Nodes: ports.Map(nodes, func(n ports.ClusterNode) haNodeFiles {
		return haNodeFiles{n.Name, filepath.Join(c.Dir, n.Name, "patroni.yml"), filepath.Join(c.Dir, n.Name, "etcd.yml")}
	})}
	if written.URL, err = files.Write(c.Dir, plan); err != nil {
		return err
	}
	return terminal.print(written, func(p *page) {
		p.row("NODE", "ADDRESS", "FOLDER")
		for _, node := range nodes {
			p.row(node.Name, node.Address, filepath.Join(c.Dir, node.Name))
		}
		p.linef("\nDatabase: %s\nIts password is in %s.", written.URL, written.Config)
		p.linef("Nothing here uses TLS, and etcd has no password: keep ports %d, %d and %d to a private network.", c.EtcdPort, c.EtcdPeerPort, c.PatroniPort)
		if !c.Etcd3 {
			p.linef("These files use etcd's v2 API, which etcd 3.6 has dropped. With Patroni 3.0.3 or later, write them with --etcd3.")
		}
		p.next("Copy each folder to its node. There, as the owner of "+c.DataDir+", keep both of these running:",
			"etcd --config-file etcd.yml\n  patroni patroni.yml")
		p.next("Merge config.json into the relay's own, then:", "tarn ha check --patroni-config "+written.Nodes[0].Patroni)
	})
}

type surveyed struct {
	name string
	ha.Survey
}

// survey looks at the chosen databases; by default, the relay's.
func (c databaseChoice) survey(ctx context.Context, config ports.Config, surveyor ha.Surveyor) ([]surveyed, error) {
	targets, err := cmp.Or(c, databaseChoice{Relay: true}).targets(config)
	all := make([]surveyed, len(targets))
	var group errgroup.Group
	for i, target := range targets {
		group.Go(func() (err error) {
			all[i].name = target.Name
			all[i].Survey, err = surveyor.Survey(ctx, target.Config)
			return err
		})
	}
	return all, cmp.Or(err, group.Wait())
}

type haStatusCommand struct{ databaseChoice }

type haStatusView struct {
	Name string `json:"name"`
	ha.Status
}

func (c *haStatusCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, surveyor ha.Surveyor) error {
	all, err := c.survey(ctx, config, surveyor)
	if err != nil {
		return err
	}
	views := ports.Map(all, func(s surveyed) haStatusView { return haStatusView{s.name, s.Status()} })
	return terminal.print(map[string][]haStatusView{"databases": views}, func(p *page) {
		for _, view := range views {
			view.write(p)
		}
	})
}

func (v haStatusView) write(p *page) {
	p.linef("%s: %s", v.Name, v.State)
	if v.Primary != "" {
		p.linef("  leader %s, timeline %d", either(v.Leader == "", v.Primary, v.Leader+" at "+v.Primary), v.Timeline)
	}
	for _, standby := range v.Standbys {
		lag := "no slot"
		if standby.LagBytes != nil {
			lag = fmt.Sprintf("%d bytes behind", *standby.LagBytes)
		}
		p.row("", either(standby.Synchronous, "synchronous standby", "standby"), standby.Name, either(standby.Alive, "alive", "dead"), lag)
	}
	for _, reason := range v.Reasons {
		p.linef("  %s", reason)
	}
}

type haCheckCommand struct {
	databaseChoice
	PatroniConfig string `type:"path" placeholder:"FILE" help:"A node's patroni.yml, which tells the etcd API in use."`
}

type haCheckView struct {
	Name     string       `json:"name"`
	OK       bool         `json:"ok"`
	Findings []ha.Finding `json:"findings"`
}

func (c *haCheckCommand) Run(ctx context.Context, terminal *Terminal, config ports.Config, surveyor ha.Surveyor, files ports.PatroniFiles) error {
	var file *ports.PatroniFile
	if c.PatroniConfig != "" {
		read, err := files.Read(c.PatroniConfig)
		if err != nil {
			return err
		}
		file = &read
	}
	all, err := c.survey(ctx, config, surveyor)
	if err != nil {
		return err
	}
	var unsafe []string
	views := ports.Map(all, func(s surveyed) haCheckView {
		findings := s.Check(file)
		failed := slices.ContainsFunc(findings, ha.Finding.Fails)
		if failed {
			unsafe = append(unsafe, s.name)
		}
		return haCheckView{s.name, !failed, findings}
	})
	err = terminal.print(map[string][]haCheckView{"databases": views}, func(p *page) {
		for _, view := range views {
			view.write(p)
		}
	})
	if err != nil || len(unsafe) == 0 {
		return err
	}
	return printedResult{ha.ErrUnsafe.Withf("not ready for a failover: %s", strings.Join(unsafe, ", "))}
}

func (v haCheckView) write(p *page) {
	p.linef("%s: %s", v.Name, either(v.OK, "ready for a failover", "not ready for a failover"))
	for _, finding := range v.Findings {
		p.linef("  %s  %s [%s]\n        risk: %s\n        fix:  %s", strings.ToUpper(string(finding.Severity)), finding.Found, finding.Code, finding.Risk, finding.Fix)
	}
}
