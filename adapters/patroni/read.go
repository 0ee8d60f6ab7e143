package patroni

import (
	"errors"
	"io"
	"os"

	"go.yaml.in/yaml/v3"

	"github.com/tarnmem/tarn/ports"
)

const maxFileBytes = 1 << 20

// Files implements [ports.PatroniFiles].
type Files struct{}

// Read implements [ports.PatroniFiles].
func (Files) Read(path string) (ports.PatroniFile, error) {
	unusable := ports.ErrConfig.Withf("cannot use %s", path).WithHint("give the YAML file that Patroni is started with")
	file, err := os.Open(path)
	if err != nil {
		return ports.PatroniFile{}, unusable.Wrap(err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return ports.PatroniFile{}, unusable.Wrap(err)
	}
	found, err := parseFile(text)
	if err != nil {
		return ports.PatroniFile{}, unusable.Wrap(err)
	}
	return found, nil
}

func parseFile(text []byte) (ports.PatroniFile, error) {
	if len(text) > maxFileBytes {
		return ports.PatroniFile{}, errors.New("it is larger than 1 MiB")
	}
	var sections map[string]yaml.Node
	if yaml.Unmarshal(text, &sections) != nil {
		// The parser's own message may quote a password.
		return ports.PatroniFile{}, errors.New("it is not a YAML mapping")
	}
	// Where a file has both, the one that can lose writes counts.
	for _, api := range []ports.EtcdAPI{ports.EtcdV3, ports.EtcdV2} {
		if _, found := sections[string(api)]; found {
			return ports.PatroniFile{EtcdAPI: api}, nil
		}
	}
	for _, store := range []string{"consul", "zookeeper", "exhibitor", "kubernetes", "raft"} {
		if _, found := sections[store]; found {
			return ports.PatroniFile{}, nil
		}
	}
	return ports.PatroniFile{}, errors.New("it has no section for etcd or another store")
}
