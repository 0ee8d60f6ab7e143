package patroni

import (
	"bytes"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tarnmem/tarn/ports"
)

//go:embed templates
var templates embed.FS

var errExists = ports.NewError(ports.Conflict, "folder_exists", "", "name a new folder: the passwords in this one may be in use")

// blanks are what a template fills in, written ${name}.
type blanks map[string]string

// Write implements [ports.PatroniFiles].
func (Files) Write(dir string, plan ports.ClusterPlan) (ports.DatabaseURL, error) {
	password := rand.Text()
	verifier, err := scramVerifier(password)
	if err != nil {
		return ports.DatabaseURL{}, err
	}
	url := "postgres://tarn:" + password + "@" + join(plan, ",", func(n ports.ClusterNode) string { return at(n, plan.PostgresPort) }) + "/tarn"
	shared := clusterBlanks(plan, verifier)
	shared["url"] = quote(url)
	files := map[string][]byte{"config.json": fill("config.json", shared)}
	for _, node := range plan.Nodes {
		for _, name := range []string{"patroni.yml", "etcd.yml"} {
			files[filepath.Join(node.Name, name)] = fill(name, shared, nodeBlanks(plan, node))
		}
	}
	return ports.NewDatabaseURL(url), writeFolder(dir, files)
}

func clusterBlanks(plan ports.ClusterPlan, verifier string) blanks {
	// Patroni splits this as a shell would, and adds where to connect.
	createDatabase := fmt.Sprintf(`'%s' -X -v ON_ERROR_STOP=1 -c "CREATE ROLE tarn LOGIN PASSWORD '%s'" -c "CREATE DATABASE tarn OWNER tarn" -d`,
		strings.ReplaceAll(path.Join(plan.BinDir, "psql"), "'", `'"'"'`), verifier)
	return blanks{
		"cluster": quote(plan.Name), "bin_dir": quote(plan.BinDir), "create_database": quote(createDatabase),
		"superuser_password": quote(rand.Text()), "replication_password": quote(rand.Text()), "api_password": quote(rand.Text()),
		"etcd_api":   string(plan.EtcdAPI),
		"etcd_v2":    fmt.Sprint(plan.EtcdAPI == ports.EtcdV2),
		"etcd_token": quote(rand.Text()),
		"etcd_hosts": join(plan, ", ", func(n ports.ClusterNode) string { return quote(at(n, plan.EtcdPort)) }),
		"etcd_peers": quote(join(plan, ",", func(n ports.ClusterNode) string { return n.Name + "=http://" + at(n, plan.EtcdPeerPort) })),
		"agents":     join(plan, ", ", func(n ports.ClusterNode) string { return quote("http://" + at(n, plan.PatroniPort)) }),
		"node_rules": join(plan, "\n", func(n ports.ClusterNode) string {
			return fmt.Sprintf("    - host all,replication postgres,replicator %s scram-sha-256", netip.PrefixFrom(n.Address, n.Address.BitLen()))
		}),
	}
}

func nodeBlanks(plan ports.ClusterPlan, node ports.ClusterNode) blanks {
	data := path.Join(plan.DataDir, plan.Name+"-"+node.Name)
	return blanks{
		"node":     quote(node.Name),
		"postgres": quote(at(node, plan.PostgresPort)), "api": quote(at(node, plan.PatroniPort)),
		"etcd_client": quote("http://" + at(node, plan.EtcdPort)), "etcd_peer": quote("http://" + at(node, plan.EtcdPeerPort)),
		"postgres_data": quote(data), "etcd_data": quote(data + ".etcd"), "pgpass": quote(data + ".pgpass"),
	}
}

func at(node ports.ClusterNode, port uint16) string {
	return netip.AddrPortFrom(node.Address, port).String()
}

func join(plan ports.ClusterPlan, separator string, spell func(ports.ClusterNode) string) string {
	return strings.Join(ports.Map(plan.Nodes, spell), separator)
}

// quote makes a string of JSON, which is one of YAML too.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

func fill(name string, sets ...blanks) []byte {
	template, _ := templates.ReadFile("templates/" + name) // embedded
	var pairs []string
	for _, set := range sets {
		for blank, value := range set {
			pairs = append(pairs, "${"+blank+"}", value)
		}
	}
	var filled bytes.Buffer
	_, _ = strings.NewReplacer(pairs...).WriteString(&filled, string(template))
	return filled.Bytes()
}

// scramVerifier is what PostgreSQL stores for a password, so that the password
// itself reaches no node's files, arguments or logs.
func scramVerifier(password string) (string, error) {
	const iterations = 4096
	salt := []byte(rand.Text())
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	derive := func(label string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(label))
		return mac.Sum(nil)
	}
	stored, encode := sha256.Sum256(derive("Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", iterations, encode(salt), encode(stored[:]), encode(derive("Server Key"))), err
}

func writeFolder(dir string, files map[string][]byte) error {
	unwritable := ports.ErrConfig.Withf("cannot write %s", dir).WithHint("name a new folder inside one that you may write to")
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return errExists.Withf("%s exists", dir)
	} else if err != nil {
		return unwritable.Wrap(err)
	}
	for name, content := range files {
		file := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, content, 0o600)); err != nil {
			return unwritable.Wrap(errors.Join(err, os.RemoveAll(dir)))
		}
	}
	return nil
}
